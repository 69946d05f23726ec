heat_template_version: 2018-08-31

description: Parses a wait condition's data, which is JSON text. Only a parameter can do that in HOT.

parameters:
  signals: {type: json, default: {}}

outputs:
  result:
    value: {get_param: [signals, result]}
