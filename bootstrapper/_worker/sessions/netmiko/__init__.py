"""netmiko's platforms. It logs in, changes mode, commits and saves; our dialog engine sends the lines."""
