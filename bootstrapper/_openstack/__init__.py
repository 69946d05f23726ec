"""The control side's calls to an OpenStack cloud, all through openstacksdk."""
