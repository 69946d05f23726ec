"""`Bootstrapper::Deployment`: a software config for a host with no agent, as a Job that writes its job."""

from collections.abc import Iterator, Mapping
from typing import Any

from heat.engine import attributes, function
from heat.engine.software_config_io import InputConfig

from bootstrapper._control.heat import schema, software_config, validation
from bootstrapper._control.heat.job import BootstrapperJob
from bootstrapper._control.heat.known_values import is_known
from bootstrapper._shared.errors import Mistake


class BootstrapperDeployment(BootstrapperJob):
    """Applies a software config to a host over SSH, from a short-lived worker server."""

    properties_schema = schema.DEPLOYMENT_PROPERTIES
    attributes_schema = schema.DEPLOYMENT_ATTRIBUTES

    def get_attribute(self, key: str, *path: Any) -> Any:
        """The config's outputs are attributes too. One of them hides a job's attribute of its name."""
        outputs = self._last_outputs()
        if key in outputs:
            return attributes.select_from_attribute(outputs[key], path)
        if key in self._declared_outputs():
            return None
        return super().get_attribute(key, *path)

    def _resolve_attribute(self, name: str) -> Any:
        if name in software_config.STANDARD_OUTPUTS:
            return self._last_outputs().get(name)
        return super()._resolve_attribute(name)

    def _check_properties(self) -> None:
        given = self.properties
        software_config.check_appliance(given["appliance"] or {})
        software_config.check_secrets(given["secrets"] or {}, given["input_values"] or {})
        for config in self._configs_in_template():
            if is_known(config, "group"):
                software_config.check_group(config.properties["group"])
        validation.validate_placement(self)

    def _as_job(self, given: Any) -> Mapping[str, Any]:
        config = self._load_config(given["config"])
        if config is None:
            raise Mistake(f"there is no software config {str(given['config'])[:80]!r}")
        # Heat's own default for an input has its type, such as 0 for a Number.
        config["inputs"] = [
            each | {"default": InputConfig(**each).default()} for each in config["inputs"] or ()
        ]
        return software_config.job_properties(given, config, self.stack.identifier().stack_path(), self.name)

    def _load_config(self, config_id: str) -> Any:
        with self.rpc_client().ignore_error_by_name("NotFound"):
            return self.rpc_client().show_software_config(self.context, config_id)
        return None

    def _configs_in_template(self) -> Iterator[Any]:
        for each in function.dependencies(self.properties.data.get("config")):
            config = self.stack[each.name]
            if config.has_interface("OS::Heat::SoftwareConfig"):
                yield config

    def _declared_outputs(self) -> list[str]:
        config = self.properties["config"] and self._load_config(self.properties["config"])
        return [each["name"] for each in config["outputs"] or ()] if config else []

    def _last_outputs(self) -> Mapping[str, Any]:
        """Those of a run that has failed too, as a SoftwareDeployment has them."""
        state = self._storage().state()
        return state.result.outputs if state and state.result else {}
