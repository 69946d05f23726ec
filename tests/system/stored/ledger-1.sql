BEGIN TRANSACTION;
CREATE TABLE attempts (
            run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER NOT NULL,
            attempt TEXT NOT NULL, job TEXT NOT NULL, drivers TEXT NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0, reaped INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (run, number));
INSERT INTO "attempts" VALUES('af2bdbe1aa9b',1,'{"run":"af2bdbe1aa9b","number":1,"job":"job","action":"CREATE","launcher":"local","started":1798185710.8234336,"deadline":1798186310.8234336,"public_key":"J4rHOsyjnelPLiP5+djo1xyh2jebyaF7iF5OZ+uFehk=","settings":{"directory":"/srv/jobs"}}','version: 1
inputs: {port: number}
outputs: {id: ''{{ captured.id }}''}
appliances:
  box:
    driver: frr
    transport: telnet
    host: 127.0.0.1
    port: "{{ inputs.port }}"
steps:
- {run: make, capture: {id: ''\d+''}}
- run: use {{ captured.id }}
','{}',1,1);
CREATE TABLE events (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, number INTEGER NOT NULL, row INTEGER NOT NULL,
            time REAL NOT NULL, event TEXT NOT NULL,
            PRIMARY KEY (run, attempt, number),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE);
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,1,0,1.79818571127503132821e+09,'{"event":"planned","steps":[{"index":0,"name":"run make","appliance":"box","key":""},{"index":1,"name":"run use {{ captured.id }}","appliance":"box","key":""}]}');
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,2,0,1.79818571129879808427e+09,'{"event":"stepstarted","step":{"index":0,"name":"run make","appliance":"box","key":"127a4d146e32.1/f3cdac228692"}}');
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,3,0,1.7981857113061919212e+09,'{"event":"stepended","step":{"index":0,"name":"run make","appliance":"box","key":"127a4d146e32.1/f3cdac228692"},"status":"done","seconds":0.027,"captured":{"id":"7"},"log":"fake# terminal length 0\nfake# show version\nFRRouting 8.4.4 (fake)\nfake# make\nid 7"}');
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,4,0,1.7981857113221833706e+09,'{"event":"stepstarted","step":{"index":1,"name":"run use {{ captured.id }}","appliance":"box","key":"4b05b287ad9f.1/ec1ee2393c5f"}}');
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,5,0,1.79818571132661676409e+09,'{"event":"stepended","step":{"index":1,"name":"run use {{ captured.id }}","appliance":"box","key":"4b05b287ad9f.1/ec1ee2393c5f"},"status":"failed","seconds":0.01,"log":"fake# use 7\n% Not today"}');
INSERT INTO "events" VALUES('af2bdbe1aa9b',1,6,0,1.79818571132876372335e+09,'{"event":"finished","error":"rejected","reason":"box, step ''run use {{ captured.id }}'': `use 7` was rejected: \"% Not today\""}');
CREATE TABLE rows (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, row INTEGER NOT NULL,
            inputs TEXT NOT NULL, memory TEXT NOT NULL,
            PRIMARY KEY (run, attempt, row),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE);
INSERT INTO "rows" VALUES('af2bdbe1aa9b',1,0,'{"port":35707}','{}');
CREATE TABLE runs (id TEXT PRIMARY KEY, request_id TEXT UNIQUE);
INSERT INTO "runs" VALUES('af2bdbe1aa9b','sample');
COMMIT;
PRAGMA user_version = 1;
