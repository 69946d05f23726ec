BEGIN TRANSACTION;
CREATE TABLE attempts (
            run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER NOT NULL,
            attempt TEXT NOT NULL, job TEXT NOT NULL, drivers TEXT NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0, reaped INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (run, number));
INSERT INTO "attempts" VALUES('a03f2386ae06',1,'{"run":"a03f2386ae06","number":1,"job":"lists","action":"CREATE","launcher":"local","started":1798582649.2589939,"deadline":1798583249.2589939,"public_key":"eL4gFK1Yo4hi0JcA/DrLKUn84UhSAwazYJ9vEG2AoQc=","settings":{"directory":"/srv/jobs"},"references":{"ssh":"file:/srv/jobs/ssh"},"appliances":["127.0.0.1:2222"]}','version: 1
name: lists
inputs: {list: {identity: true}, rule: {default: permit}}
secrets: {ssh: file:/srv/jobs/ssh}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
  - {run: show version, actions: CREATE, capture: {word: ''FRRouting''}}
  - config:
      - ip prefix-list {{ inputs.list }} seq 5 deny 10.0.0.0/8
      - ip prefix-list {{ inputs.list }} seq 10 {{ inputs.rule }} any
  - save: true
  - {actions: DELETE, run: ''echo {{ previous.rule }} {{ captured.word }}''}
','{}',1,1);
INSERT INTO "attempts" VALUES('a7937b64b8ca',1,'{"run":"a7937b64b8ca","number":1,"job":"lists","action":"CREATE","launcher":"local","started":1798582652.4826381,"deadline":1798583252.4826381,"public_key":"pjliYuGxX1cn9pcUuwVV6k5cEfp41KkRrcvpaPYznOE=","settings":{"directory":"/srv/jobs"},"references":{"ssh":"file:/srv/jobs/ssh"},"appliances":["127.0.0.1:2222"]}','version: 1
name: lists
inputs: {list: {identity: true}, rule: {default: permit}}
secrets: {ssh: file:/srv/jobs/ssh}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
  - {run: show version, actions: CREATE, capture: {word: ''FRRouting''}}
  - config:
      - ip prefix-list {{ inputs.list }} seq 5 deny 10.0.0.0/8
      - ip prefix-list {{ inputs.list }} seq 10 {{ inputs.rule }} any
  - save: true
  - {actions: DELETE, run: ''echo {{ previous.rule }} {{ captured.word }}''}
','{}',1,1);
INSERT INTO "attempts" VALUES('c9c993749f53',1,'{"run":"c9c993749f53","number":1,"job":"lists","action":"UPDATE","launcher":"local","started":1798582654.8776336,"deadline":1798583254.8776336,"public_key":"4pRXEZcfR2y1qqto6+jXQAaByWUA2hg2hiAKS3HpOHk=","settings":{"directory":"/srv/jobs"},"references":{"ssh":"file:/srv/jobs/ssh"},"appliances":["127.0.0.1:2222"]}','version: 1
name: lists
inputs: {list: {identity: true}, rule: {default: permit}}
secrets: {ssh: file:/srv/jobs/ssh}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
  - {run: show version, actions: CREATE, capture: {word: ''FRRouting''}}
  - config:
      - ip prefix-list {{ inputs.list }} seq 5 deny 10.0.0.0/8
      - ip prefix-list {{ inputs.list }} seq 10 {{ inputs.rule }} any
  - save: true
  - {actions: DELETE, run: ''echo {{ previous.rule }} {{ captured.word }}''}
','{}',1,1);
INSERT INTO "attempts" VALUES('5eb2ce291c7d',1,'{"run":"5eb2ce291c7d","number":1,"job":"lists","action":"CREATE","launcher":"local","started":1798582657.2787423,"deadline":1798583857.2787423,"public_key":"FuYvdB+TbJRalXLcKVF3VjFstZS2XSbSVDTghjnQe0k=","settings":{"directory":"/srv/jobs"},"rows":[{"name":"ROW","references":{"ssh":"file:/srv/jobs/ssh"}},{"name":"HALF","references":{"ssh":"file:/srv/jobs/ssh"}}],"row_seconds":600.0,"parallel":1,"appliances":["127.0.0.1:2222"]}','version: 1
name: lists
inputs: {list: {identity: true}, rule: {default: permit}}
secrets: {ssh: file:/srv/jobs/ssh}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
  - {run: show version, actions: CREATE, capture: {word: ''FRRouting''}}
  - config:
      - ip prefix-list {{ inputs.list }} seq 5 deny 10.0.0.0/8
      - ip prefix-list {{ inputs.list }} seq 10 {{ inputs.rule }} any
  - save: true
  - {actions: DELETE, run: ''echo {{ previous.rule }} {{ captured.word }}''}
','{}',1,1);
CREATE TABLE events (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, number INTEGER NOT NULL, row INTEGER NOT NULL,
            time REAL NOT NULL, event TEXT NOT NULL,
            PRIMARY KEY (run, attempt, number),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE);
INSERT INTO "events" VALUES('a03f2386ae06',1,1,0,1.79858264989226055144e+09,'{"event":"planned","steps":[{"index":0,"name":"run show version","appliance":"router","key":""},{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":""},{"index":2,"name":"save","appliance":"router","key":""}]}');
INSERT INTO "events" VALUES('a03f2386ae06',1,2,0,1.79858265101452159881e+09,'{"event":"hostkeyseen","address":"127.0.0.1:2222","fingerprint":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI"}');
INSERT INTO "events" VALUES('a03f2386ae06',1,3,0,1.79858265160875892643e+09,'{"event":"stepstarted","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/fd55da24a343"}}');
INSERT INTO "events" VALUES('a03f2386ae06',1,4,0,1.7985826516210286617e+09,'{"event":"stepended","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/fd55da24a343"},"status":"done","seconds":1.63,"captured":{"word":"FRRouting"}}');
INSERT INTO "events" VALUES('a03f2386ae06',1,5,0,1.79858265164712977403e+09,'{"event":"stepstarted","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/2d6f108c90fc"}}');
INSERT INTO "events" VALUES('a03f2386ae06',1,6,0,1.79858265166215920442e+09,'{"event":"stepended","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/2d6f108c90fc"},"status":"failed","seconds":0.027,"note":"line 1 was applied","log":"router# configure terminal\nrouter(config)# ip prefix-list STALE seq 5 deny 10.0.0.0/8\nrouter(config)# ip prefix-list STALE seq 10 bogus any\n% Unknown command: ip prefix-list STALE seq 10 bogus any","applied":["ip prefix-list STALE seq 5 deny 10.0.0.0/8"]}');
INSERT INTO "events" VALUES('a03f2386ae06',1,7,0,1.79858265167673206331e+09,'{"event":"surveyed","appliance":"router","digest":"9af5c346fc06cef8"}');
INSERT INTO "events" VALUES('a03f2386ae06',1,8,0,1.79858265168489742276e+09,'{"event":"finished","error":"rejected","reason":"router, step ''config ip prefix-list {{ inputs.list }} seq 5 deny 10....'': line 2 `ip prefix-list STALE seq 10 bogus any` was rejected: \"% Unknown command: ip prefix-list STALE seq 10 bogus any\"","changed":true}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,1,0,1.798582653041081667e+09,'{"event":"planned","steps":[{"index":0,"name":"run show version","appliance":"router","key":""},{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":""},{"index":2,"name":"save","appliance":"router","key":""}]}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,2,0,1.79858265329945731167e+09,'{"event":"hostkeyseen","address":"127.0.0.1:2222","fingerprint":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI"}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,3,0,1.79858265373178601272e+09,'{"event":"stepstarted","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/fd55da24a343"}}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,4,0,1.79858265374511170383e+09,'{"event":"stepended","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/fd55da24a343"},"status":"done","seconds":0.695,"captured":{"word":"FRRouting"}}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,5,0,1.79858265376895332336e+09,'{"event":"stepstarted","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/fe9f78a6da18"}}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,6,0,1798582653.80102,'{"event":"stepended","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/fe9f78a6da18"},"status":"done","seconds":0.034,"log":"router# configure terminal\nrouter(config)# ip prefix-list STALE seq 5 deny 10.0.0.0/8\nrouter(config)# ip prefix-list STALE seq 10 permit any\nrouter(config)# end","unsaved":true}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,7,0,1.79858265381274294849e+09,'{"event":"stepstarted","step":{"index":2,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/7af910bc31f5"}}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,8,0,1.79858265383274865145e+09,'{"event":"stepended","step":{"index":2,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/7af910bc31f5"},"status":"done","seconds":0.02,"log":"router# write memory\nNote: this version of vtysh never writes vtysh.conf\n\nWarning: attempting direct configuration write without watchfrr.\nFile permissions and ownership may be incorrect, or write may fail.\n\nBuilding Configuration...\n% Warning: can''t chown configuration file /etc/frr/frr.conf: Operation not permitted\nIntegrated configuration saved to /etc/frr/frr.conf","settles":true}');
INSERT INTO "events" VALUES('a7937b64b8ca',1,9,0,1.79858265384885144229e+09,'{"event":"finished","changed":true}');
INSERT INTO "events" VALUES('c9c993749f53',1,1,0,1.79858265570864629743e+09,'{"event":"planned","steps":[{"index":0,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":""},{"index":1,"name":"save","appliance":"router","key":""}]}');
INSERT INTO "events" VALUES('c9c993749f53',1,2,0,1.79858265602926301954e+09,'{"event":"hostkeyseen","address":"127.0.0.1:2222","fingerprint":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI"}');
INSERT INTO "events" VALUES('c9c993749f53',1,3,0,1.7985826565349266529e+09,'{"event":"stepstarted","step":{"index":0,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/aba72761efeb"}}');
INSERT INTO "events" VALUES('c9c993749f53',1,4,0,1.7985826565567216873e+09,'{"event":"stepended","step":{"index":0,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/aba72761efeb"},"status":"done","seconds":0.825,"unsaved":true}');
INSERT INTO "events" VALUES('c9c993749f53',1,5,0,1.79858265656507110598e+09,'{"event":"stepstarted","step":{"index":1,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/7af910bc31f5"}}');
INSERT INTO "events" VALUES('c9c993749f53',1,6,0,1.79858265659055471417e+09,'{"event":"stepended","step":{"index":1,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/7af910bc31f5"},"status":"done","seconds":0.028,"log":"router# write memory\nNote: this version of vtysh never writes vtysh.conf\n\nWarning: attempting direct configuration write without watchfrr.\nFile permissions and ownership may be incorrect, or write may fail.\n\nBuilding Configuration...\n% Warning: can''t chown configuration file /etc/frr/frr.conf: Operation not permitted\nIntegrated configuration saved to /etc/frr/frr.conf","settles":true}');
INSERT INTO "events" VALUES('c9c993749f53',1,7,0,1.79858265660047316556e+09,'{"event":"finished","changed":true}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,1,0,1.79858265790817976005e+09,'{"event":"batch","events":[{"event":"planned","steps":[{"index":0,"name":"run show version","appliance":"router","key":""},{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":""},{"index":2,"name":"save","appliance":"router","key":""}],"row":1},{"event":"hostkeyseen","address":"127.0.0.1:2222","fingerprint":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI","row":1}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,2,1,1.79858265831033611297e+09,'{"event":"stepstarted","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/becc685a7abe"},"row":1}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,3,0,1.79858265833440184597e+09,'{"event":"batch","events":[{"event":"stepended","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/becc685a7abe"},"status":"done","seconds":0.577,"captured":{"word":"FRRouting"},"row":1},{"event":"stepstarted","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/09f3a2b472f8"},"row":1}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,4,0,1.79858265835876798624e+09,'{"event":"batch","events":[{"event":"stepended","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/09f3a2b472f8"},"status":"done","seconds":0.034,"log":"router# configure terminal\nrouter(config)# ip prefix-list ROW seq 5 deny 10.0.0.0/8\nrouter(config)# ip prefix-list ROW seq 10 deny any\nrouter(config)# end","unsaved":true,"row":1},{"event":"stepstarted","step":{"index":2,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/06e91817ae60"},"row":1}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,5,0,1.79858265838098073004e+09,'{"event":"batch","events":[{"event":"stepended","step":{"index":2,"name":"save","appliance":"router","key":"7f2e40ff65a5.1/06e91817ae60"},"status":"done","seconds":0.016,"log":"router# write memory\nNote: this version of vtysh never writes vtysh.conf\n\nWarning: attempting direct configuration write without watchfrr.\nFile permissions and ownership may be incorrect, or write may fail.\n\nBuilding Configuration...\n% Warning: can''t chown configuration file /etc/frr/frr.conf: Operation not permitted\nIntegrated configuration saved to /etc/frr/frr.conf","settles":true,"row":1},{"event":"rowended","changed":true,"row":1}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,6,0,1.79858265845497012139e+09,'{"event":"batch","events":[{"event":"planned","steps":[{"index":0,"name":"run show version","appliance":"router","key":""},{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":""},{"index":2,"name":"save","appliance":"router","key":""}],"row":2},{"event":"hostkeyseen","address":"127.0.0.1:2222","fingerprint":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI","row":2}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,7,2,1798582659.0348,'{"event":"stepstarted","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/1983b173564b"},"row":2}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,8,0,1.79858265905518293378e+09,'{"event":"batch","events":[{"event":"stepended","step":{"index":0,"name":"run show version","appliance":"router","key":"fffc7199e166.1/1983b173564b"},"status":"done","seconds":0.654,"captured":{"word":"FRRouting"},"row":2},{"event":"stepstarted","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/23939ac27af2"},"row":2}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,9,0,1.79858265907907414441e+09,'{"event":"batch","events":[{"event":"stepended","step":{"index":1,"name":"config ip prefix-list {{ inputs.list }} seq 5 deny 10....","appliance":"router","key":"1fe3798f4d5e.1/23939ac27af2"},"status":"failed","seconds":0.03,"note":"line 1 was applied","log":"router# configure terminal\nrouter(config)# ip prefix-list HALF seq 5 deny 10.0.0.0/8\nrouter(config)# ip prefix-list HALF seq 10 bogus any\n% Unknown command: ip prefix-list HALF seq 10 bogus any","applied":["ip prefix-list HALF seq 5 deny 10.0.0.0/8"],"row":2},{"event":"surveyed","appliance":"router","digest":"6e8ff945ccd261cc","row":2},{"event":"rowended","error":"rejected","reason":"router, step ''config ip prefix-list {{ inputs.list }} seq 5 deny 10....'': line 2 `ip prefix-list HALF seq 10 bogus any` was rejected: \"% Unknown command: ip prefix-list HALF seq 10 bogus any\"","changed":true,"row":2}]}');
INSERT INTO "events" VALUES('5eb2ce291c7d',1,10,0,1.79858265909242081639e+09,'{"event":"finished","error":"rejected","reason":"1 of 2 rows failed; row 2 (HALF): router, step ''config ip prefix-list {{ inputs.list }} seq 5 deny 10....'': line 2 `ip prefix-list HALF seq 10 bogus any` was rejected: \"% Unknown command: ip prefix-list HALF seq 10 bogus any\""}');
CREATE TABLE rows (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, row INTEGER NOT NULL,
            inputs TEXT NOT NULL, memory TEXT NOT NULL,
            PRIMARY KEY (run, attempt, row),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE);
INSERT INTO "rows" VALUES('a03f2386ae06',1,0,'{"list":"STALE","rule":"bogus"}','{}');
INSERT INTO "rows" VALUES('a7937b64b8ca',1,0,'{"list":"STALE","rule":"permit"}','{}');
INSERT INTO "rows" VALUES('c9c993749f53',1,0,'{"list":"STALE","rule":"deny"}','{"previous":{"list":"STALE","rule":"permit"},"captured":{"word":"FRRouting"},"host_keys":{"127.0.0.1:2222":"SHA256:tGXAEkk62qEy3kwRv3wFBjrMWeTWDIc9+aVHw26zLzI"}}');
INSERT INTO "rows" VALUES('5eb2ce291c7d',1,0,'{}','{}');
INSERT INTO "rows" VALUES('5eb2ce291c7d',1,1,'{"list":"ROW","rule":"deny"}','{}');
INSERT INTO "rows" VALUES('5eb2ce291c7d',1,2,'{"list":"HALF","rule":"bogus"}','{}');
CREATE TABLE runs (id TEXT PRIMARY KEY, request_id TEXT UNIQUE);
INSERT INTO "runs" VALUES('a03f2386ae06','stale');
INSERT INTO "runs" VALUES('a7937b64b8ca','first');
INSERT INTO "runs" VALUES('c9c993749f53',NULL);
INSERT INTO "runs" VALUES('5eb2ce291c7d','fleet');
COMMIT;
PRAGMA user_version = 1;
