"""The Heat plugin. A file in one of Heat's `plugin_dirs` loads it with this line:

from bootstrapper.heat import resource_mapping
"""

from bootstrapper._control.heat.plugin import resource_mapping

__all__ = ["resource_mapping"]
