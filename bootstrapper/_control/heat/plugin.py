"""The resource types that the plugin gives Heat."""

from bootstrapper._control.heat.deployment import BootstrapperDeployment
from bootstrapper._control.heat.job import BootstrapperJob


def resource_mapping() -> dict[str, type]:
    return {"Bootstrapper::Job": BootstrapperJob, "Bootstrapper::Deployment": BootstrapperDeployment}
