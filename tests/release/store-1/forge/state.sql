PRAGMA application_id = 1953462128;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO "identity" VALUES('e5b364');
CREATE TABLE journal (
        seq  INTEGER PRIMARY KEY,
        at   REAL NOT NULL,
        type TEXT NOT NULL,
        task TEXT,
        data TEXT NOT NULL
    );
INSERT INTO "journal" VALUES(1,1.79817872849757719039e+09,'configured',NULL,'{}');
INSERT INTO "journal" VALUES(2,1.79817872850347089765e+09,'submitted',NULL,'{"plan":"issues","target":"origin:main","added":4,"kept":0,"dropped":0}');
INSERT INTO "journal" VALUES(3,1.79817872850347089765e+09,'status','issues/1','{"status":"ready","was":"waiting","reason":null,"detail":null}');
INSERT INTO "journal" VALUES(4,1.79817872850347089765e+09,'status','issues/2','{"status":"ready","was":"waiting","reason":null,"detail":null}');
INSERT INTO "journal" VALUES(5,1.79817872850347089765e+09,'status','issues/4','{"status":"blocked","was":"waiting","reason":"label","detail":"its issue has the label epic"}');
INSERT INTO "journal" VALUES(6,1.7981787286120607853e+09,'started',NULL,'{"pid":14415,"slots":3}');
INSERT INTO "journal" VALUES(7,1.7981787286120607853e+09,'status','issues/2','{"status":"running","was":"ready","reason":"working","detail":null}');
INSERT INTO "journal" VALUES(8,1.7981787286120607853e+09,'status','issues/1','{"status":"running","was":"ready","reason":"working","detail":null}');
INSERT INTO "journal" VALUES(9,1.79817872917722082135e+09,'spawned','issues/2','{"attempt":"e5b364-3","role":"implement","tier":"mid","generation":0,"agent":"script","kind":"command","model":null,"host":null,"pid":15694,"argv":["/SCRATCH/system-tools/sh","/SCRATCH/scratch/agent.sh"],"together":["issues/2"],"worktree":"e5b364-9","allowance":null}');
INSERT INTO "journal" VALUES(10,1.7981787292366139889e+09,'exited','issues/2','{"attempt":"e5b364-3","role":"implement","tier":"mid","generation":0,"agent":"script","kind":"command","model":null,"host":null,"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"usd":null,"usage_missing":"a command agent reports no usage","tasks":["issues/2"],"batch":null,"code":0,"stopped":false,"seconds":0.052,"failure":null,"last_tool":null,"last_message":null,"session":null}');
INSERT INTO "journal" VALUES(11,1.79817872937956118586e+09,'saved','issues/2','{"ref":"refs/towpath/saved/e5b364-15","base":"e7a76247f0996157629b8cf0698758d235b64254","snapshot":"a47ccb4b9888a24702ec7b98fe271948d656da31"}');
INSERT INTO "journal" VALUES(12,1.79817872937956118586e+09,'status','issues/2','{"status":"verifying","was":"running","reason":"working","detail":null}');
INSERT INTO "journal" VALUES(13,1.79817872937956118586e+09,'verified','issues/2','{"evidence":"none","no_change":null}');
INSERT INTO "journal" VALUES(14,1.79817872937956118586e+09,'slot-released','issues/2','{"reason":"verified","seconds":0.7675004005432129}');
INSERT INTO "journal" VALUES(15,1.79817872937956118586e+09,'status','issues/2','{"status":"landing","was":"verifying","reason":"in-queue","detail":null}');
INSERT INTO "journal" VALUES(16,1.7981787293984797001e+09,'spawned','issues/1','{"attempt":"e5b364-6","role":"implement","tier":"mid","generation":0,"agent":"script","kind":"command","model":null,"host":null,"pid":15782,"argv":["/SCRATCH/system-tools/sh","/SCRATCH/scratch/agent.sh"],"together":["issues/1"],"worktree":"e5b364-11","allowance":null}');
INSERT INTO "journal" VALUES(17,1.79817872944768023489e+09,'exited','issues/1','{"attempt":"e5b364-6","role":"implement","tier":"mid","generation":0,"agent":"script","kind":"command","model":null,"host":null,"input_tokens":null,"cache_read_tokens":null,"cache_write_tokens":null,"output_tokens":null,"usd":null,"usage_missing":"a command agent reports no usage","tasks":["issues/1"],"batch":null,"code":0,"stopped":false,"seconds":0.029,"failure":null,"last_tool":null,"last_message":null,"session":null}');
INSERT INTO "journal" VALUES(18,1.79817872960564899449e+09,'saved','issues/1','{"ref":"refs/towpath/saved/e5b364-18","base":"e7a76247f0996157629b8cf0698758d235b64254","snapshot":"c61a7482d88aca2289ab4688df33dee0f36cd5d9"}');
INSERT INTO "journal" VALUES(19,1.79817872960564899449e+09,'status','issues/1','{"status":"verifying","was":"running","reason":"working","detail":null}');
INSERT INTO "journal" VALUES(20,1.79817872960564899449e+09,'verified','issues/1','{"evidence":"none","no_change":null}');
INSERT INTO "journal" VALUES(21,1.79817872960564899449e+09,'slot-released','issues/1','{"reason":"verified","seconds":0.9935882091522217}');
INSERT INTO "journal" VALUES(22,1.79817872960564899449e+09,'status','issues/1','{"status":"landing","was":"verifying","reason":"in-queue","detail":null}');
INSERT INTO "journal" VALUES(23,1.79817873107984852786e+09,'pr-opened','issues/2','{"pr":5,"url":"http://127.0.0.1:46759/acme/shop/pull/5","commit":"b81cd313048d578e3f2ee0ebfe6ac03ff2916d6c","tasks":["issues/2"]}');
INSERT INTO "journal" VALUES(24,1.79817873107984852786e+09,'status','issues/2','{"status":"parked","was":"landing","reason":"pr-open","detail":"#5 is open"}');
INSERT INTO "journal" VALUES(25,1.79817873142348074906e+09,'pr-opened','issues/1','{"pr":6,"url":"http://127.0.0.1:46759/acme/shop/pull/6","commit":"d439e68fccf9f4004e439d531be437f1b9e6e89f","tasks":["issues/1"]}');
INSERT INTO "journal" VALUES(26,1.79817873142348074906e+09,'status','issues/1','{"status":"parked","was":"landing","reason":"pr-open","detail":"#6 is open"}');
INSERT INTO "journal" VALUES(27,1.79817873194019031525e+09,'status','issues/2','{"status":"parked","was":"parked","reason":"pr-review","detail":"#5: it waits to be reviewed and merged"}');
INSERT INTO "journal" VALUES(28,1.79817873241996645924e+09,'status','issues/1','{"status":"parked","was":"parked","reason":"pr-review","detail":"#6: it waits to be reviewed and merged"}');
INSERT INTO "journal" VALUES(29,1.79817873449547863009e+09,'started',NULL,'{"pid":17003,"slots":3}');
INSERT INTO "journal" VALUES(30,1.79817873588823580735e+09,'pr-merged','issues/1','{"pr":6,"merged_at":"2026-12-25T06:05:33Z","tasks":["issues/1"]}');
INSERT INTO "journal" VALUES(31,1.79817873588823580735e+09,'status','issues/1','{"status":"parked","was":"parked","reason":"pr-open","detail":"#6 is merged, and that is being confirmed"}');
INSERT INTO "journal" VALUES(32,1.79817873676578783995e+09,'landed','issues/1','{"target":"origin:main","commit":"e5ba4a5a9681902110d20bcd1175369ed9d4b450","pr":6,"batch":null}');
INSERT INTO "journal" VALUES(33,1.79817873676578783995e+09,'status','issues/1','{"status":"done","was":"parked","reason":null,"detail":null}');
CREATE TABLE mentions (
        task TEXT NOT NULL,
        seq  INTEGER NOT NULL REFERENCES journal,
        PRIMARY KEY (task, seq)
    ) WITHOUT ROWID;
INSERT INTO "mentions" VALUES('issues/1',3);
INSERT INTO "mentions" VALUES('issues/1',8);
INSERT INTO "mentions" VALUES('issues/1',16);
INSERT INTO "mentions" VALUES('issues/1',17);
INSERT INTO "mentions" VALUES('issues/1',18);
INSERT INTO "mentions" VALUES('issues/1',19);
INSERT INTO "mentions" VALUES('issues/1',20);
INSERT INTO "mentions" VALUES('issues/1',21);
INSERT INTO "mentions" VALUES('issues/1',22);
INSERT INTO "mentions" VALUES('issues/1',25);
INSERT INTO "mentions" VALUES('issues/1',26);
INSERT INTO "mentions" VALUES('issues/1',28);
INSERT INTO "mentions" VALUES('issues/1',30);
INSERT INTO "mentions" VALUES('issues/1',31);
INSERT INTO "mentions" VALUES('issues/1',32);
INSERT INTO "mentions" VALUES('issues/1',33);
INSERT INTO "mentions" VALUES('issues/2',4);
INSERT INTO "mentions" VALUES('issues/2',7);
INSERT INTO "mentions" VALUES('issues/2',9);
INSERT INTO "mentions" VALUES('issues/2',10);
INSERT INTO "mentions" VALUES('issues/2',11);
INSERT INTO "mentions" VALUES('issues/2',12);
INSERT INTO "mentions" VALUES('issues/2',13);
INSERT INTO "mentions" VALUES('issues/2',14);
INSERT INTO "mentions" VALUES('issues/2',15);
INSERT INTO "mentions" VALUES('issues/2',23);
INSERT INTO "mentions" VALUES('issues/2',24);
INSERT INTO "mentions" VALUES('issues/2',27);
INSERT INTO "mentions" VALUES('issues/4',5);
CREATE TABLE records (
        kind TEXT NOT NULL,
        key  TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (kind, key)
    );
INSERT INTO "records" VALUES('controls','','{"mode":"running","pid":17003,"looked_again":true,"counter":41}');
INSERT INTO "records" VALUES('configs','','{"agent":["script"],"agents":{"script":{"kind":"command","command":["sh","/SCRATCH/scratch/agent.sh"]}},"land":{},"timeouts":{},"forge":{"kind":"github","poll":0.2}}');
INSERT INTO "records" VALUES('plans','issues','{"name":"issues","kind":"issues","target":"origin:main","fork":{"commit":"e7a76247f0996157629b8cf0698758d235b64254","branch":"origin:main"},"options":{"pr":true},"source":{}}');
INSERT INTO "records" VALUES('tasks','issues/1','{"key":"issues/1","plan":"issues","spec":{"id":"1","title":"Merged","issue":1},"position":0,"status":"done","reason":null,"commit":"e5ba4a5a9681902110d20bcd1175369ed9d4b450","evidence":"none","pr":6,"teardown":"done"}');
INSERT INTO "records" VALUES('tasks','issues/2','{"key":"issues/2","plan":"issues","spec":{"id":"2","title":"Parked","issue":2},"position":1,"status":"parked","reason":"pr-review","detail":"#5: it waits to be reviewed and merged","pull":"towpath/issue-2","pr":5}');
INSERT INTO "records" VALUES('tasks','issues/3','{"key":"issues/3","plan":"issues","spec":{"id":"3","title":"Waiting","after":["2"],"issue":3},"position":2,"after":["issues/2"]}');
INSERT INTO "records" VALUES('tasks','issues/4','{"key":"issues/4","plan":"issues","spec":{"id":"4","title":"Labelled","issue":4},"position":3,"status":"blocked","reason":"label","detail":"its issue has the label epic"}');
INSERT INTO "records" VALUES('efforts','issues/4','{"obstacle":{"reason":"label","detail":"its issue has the label epic"}}');
INSERT INTO "records" VALUES('issues','1','{"task":"issues/1","closed":true,"comment":"780966cfa518ab7f"}');
INSERT INTO "records" VALUES('issues','2','{"task":"issues/2","comment":"cf3fd02571814d95"}');
INSERT INTO "records" VALUES('issues','3','{"task":"issues/3"}');
INSERT INTO "records" VALUES('issues','4','{"task":"issues/4"}');
INSERT INTO "records" VALUES('efforts','issues/2','{"next":"land","authors":["script"],"attempts":1}');
INSERT INTO "records" VALUES('efforts','issues/1','{"next":"land","authors":["script"],"attempts":1}');
INSERT INTO "records" VALUES('links','','{"quiet":1}');
INSERT INTO "records" VALUES('worktrees','e5b364-9','{"name":"e5b364-9","use":"attempt","idle":true}');
INSERT INTO "records" VALUES('worktrees','e5b364-11','{"name":"e5b364-11","use":"attempt","idle":true}');
INSERT INTO "records" VALUES('changes','issues/2','{"layer":{"base":"e7a76247f0996157629b8cf0698758d235b64254","snapshot":"a47ccb4b9888a24702ec7b98fe271948d656da31"},"paths":["2.txt"],"saved_at":1798178729.3795612,"evidence":"none","parked":true}');
INSERT INTO "records" VALUES('changes','issues/1','{"layer":{"base":"e7a76247f0996157629b8cf0698758d235b64254","snapshot":"c61a7482d88aca2289ab4688df33dee0f36cd5d9"},"paths":["1.txt"],"saved_at":1798178729.605649,"evidence":"none"}');
INSERT INTO "records" VALUES('lanes','origin:main','{"tip":"e5ba4a5a9681902110d20bcd1175369ed9d4b450"}');
INSERT INTO "records" VALUES('pulls','towpath/issue-2','{"branch":"towpath/issue-2","target":"origin:main","tasks":["issues/2"],"lead":"issues/2","stage":"open","commit":"b81cd313048d578e3f2ee0ebfe6ac03ff2916d6c","base":"e7a76247f0996157629b8cf0698758d235b64254","not_before":0.0,"number":5,"head":"b81cd313048d578e3f2ee0ebfe6ac03ff2916d6c","pushed_at":1798178731.0798485,"seen":{"number":5,"url":"http://127.0.0.1:46759/acme/shop/pull/5","head":"b81cd313048d578e3f2ee0ebfe6ac03ff2916d6c","is_open":true,"mergeable":"yes"},"seen_at":1798178736.9754956,"is_asked_about":true,"polls":8,"passing_since":1798178731.9401903,"waits_for":"it waits to be reviewed and merged"}');
CREATE INDEX tasks_by_standing ON records (
        json_extract(body, '$.plan'), json_extract(body, '$.status'), json_extract(body, '$.reason')
    ) WHERE kind = 'tasks';
CREATE INDEX journal_by_type ON journal (type);
COMMIT;
