BEGIN TRANSACTION;
CREATE TABLE audit_inbox (id INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE audit_log (
        seq BIGINT PRIMARY KEY,
        at BIGINT NOT NULL,
        kind TEXT NOT NULL,
        request_id TEXT NOT NULL,
        server TEXT NOT NULL,
        grant_name TEXT NOT NULL,
        caller TEXT NOT NULL,
        tool TEXT NOT NULL,
        decision TEXT NOT NULL,
        entry TEXT NOT NULL
    );
INSERT INTO "audit_log" VALUES(1,1798218882161,'decision','c00df12730aef7d30000000000000000','default','ann','ann','buy','allow','{"seq":1,"prev":"0000000000000000000000000000000000000000000000000000000000000000","kind":"decision","time":"2026-12-25T17:14:42.161Z","request_id":"c00df12730aef7d30000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"buy","target":null,"arguments":["amount"],"values":{"amount":1},"policy":"5b4338a767982697","approval":null,"decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":null,"upstream_status":null,"latency_ms":null,"hash":"d7abc33030dd9c907ee269367c3ab569d200faa82acca9b53cd498199eb9b1c6"}');
INSERT INTO "audit_log" VALUES(2,1798218882161,'outcome','c00df12730aef7d30000000000000000','','','','','allow','{"seq":2,"prev":"d7abc33030dd9c907ee269367c3ab569d200faa82acca9b53cd498199eb9b1c6","kind":"outcome","time":"2026-12-25T17:14:42.161Z","request_id":"c00df12730aef7d30000000000000000","decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":200,"upstream_status":200,"latency_ms":192,"hash":"4a49769353376022e992be8fdd1dac69396a6a3f9ddca3d6851c4749b289944a"}');
INSERT INTO "audit_log" VALUES(3,1798218882545,'decision','602fee270f92fbd40000000000000000','default','ann','ann','reset','approve','{"seq":3,"prev":"4a49769353376022e992be8fdd1dac69396a6a3f9ddca3d6851c4749b289944a","kind":"decision","time":"2026-12-25T17:14:42.545Z","request_id":"602fee270f92fbd40000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"reset","target":null,"arguments":[],"policy":"5b4338a767982697","approval":"bee679365da53d02","decision":"approve","rule":"/tools/reset/action","cause":null,"shadow":null,"status":200,"upstream_status":null,"latency_ms":31,"hash":"b706e679870b7879210e30d3dd4bb829dd57323b63fd70e5731922b68c31e215"}');
INSERT INTO "audit_log" VALUES(4,1798218894152,'decision','082295c8d24d2e8c0000000000000000','default','ann','ann','buy','allow','{"seq":4,"prev":"b706e679870b7879210e30d3dd4bb829dd57323b63fd70e5731922b68c31e215","kind":"decision","time":"2026-12-25T17:14:54.152Z","request_id":"082295c8d24d2e8c0000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"buy","target":null,"arguments":["amount"],"values":{"amount":70.5},"policy":"5b4338a767982697","approval":null,"decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":null,"upstream_status":null,"latency_ms":null,"hash":"ddc69ef316d7dd0626af2f5446db8a24fcea579af6c081cfdd506d976b4e6eac"}');
INSERT INTO "audit_log" VALUES(5,1798218894152,'outcome','082295c8d24d2e8c0000000000000000','','','','','allow','{"seq":5,"prev":"ddc69ef316d7dd0626af2f5446db8a24fcea579af6c081cfdd506d976b4e6eac","kind":"outcome","time":"2026-12-25T17:14:54.152Z","request_id":"082295c8d24d2e8c0000000000000000","decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":200,"upstream_status":200,"latency_ms":200,"hash":"cc3e22da8656d1186005a1ffb2c6432f318b0015c9c956378d76a7717a053cc2"}');
INSERT INTO "audit_log" VALUES(6,1798218894368,'decision','082295c8d24d2e8c0000000000000001','default','ann','ann','reset','approve','{"seq":6,"prev":"cc3e22da8656d1186005a1ffb2c6432f318b0015c9c956378d76a7717a053cc2","kind":"decision","time":"2026-12-25T17:14:54.368Z","request_id":"082295c8d24d2e8c0000000000000001","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"reset","target":null,"arguments":[],"policy":"5b4338a767982697","approval":"bee618b29c7a0483","decision":"approve","rule":"/tools/reset/action","cause":null,"shadow":null,"status":200,"upstream_status":null,"latency_ms":20,"hash":"5f45d37425c6390b99eca253aca198e1ae19ae95380116ce9b6121990815099f"}');
INSERT INTO "audit_log" VALUES(7,1798218894673,'admin','e8acc6c57196453042b57c282affe325','default','ann','ann','reset','','{"seq":7,"prev":"5f45d37425c6390b99eca253aca198e1ae19ae95380116ce9b6121990815099f","kind":"admin","time":"2026-12-25T17:14:54.673Z","request_id":"e8acc6c57196453042b57c282affe325","admin":"admin","role":"admin","action":"approve","server":"default","grant":"ann","caller":"ann","tool":"reset","approval":"bee618b29c7a0483","reason":null,"hash":"175870ccc9541263591adc00cd1dc3cecf3016e83725971e032dc3c4cf66bcc5"}');
INSERT INTO "audit_log" VALUES(8,1798218894823,'admin','af1553edc49a12c8923d2c3201a5a722','','bob','','','','{"seq":8,"prev":"175870ccc9541263591adc00cd1dc3cecf3016e83725971e032dc3c4cf66bcc5","kind":"admin","time":"2026-12-25T17:14:54.823Z","request_id":"af1553edc49a12c8923d2c3201a5a722","admin":"admin","role":"admin","action":"freeze","server":null,"grant":"bob","caller":null,"tool":null,"approval":null,"reason":null,"hash":"d02eeb6577c5304cd29032d23beffe1077e6ae426aaa861c050d142b7088f62b"}');
CREATE TABLE ledger_accounts (
            name TEXT NOT NULL PRIMARY KEY,
            written BIGINT NOT NULL,
            expires BIGINT NOT NULL
        );
INSERT INTO "ledger_accounts" VALUES('caller/ann',4102444800000,4102534800000);
INSERT INTO "ledger_accounts" VALUES('server/default',4102444800000,4105040400000);
INSERT INTO "ledger_accounts" VALUES('control',1798218894830,253402300800000);
CREATE TABLE ledger_entries (
            account TEXT NOT NULL,
            name TEXT NOT NULL,
            bytes BLOB NOT NULL,
            expires BIGINT NOT NULL,
            PRIMARY KEY (account, name)
        );
INSERT INTO "ledger_entries" VALUES('caller/ann','counter/enforce/grant//spend/86400s',X'010000000064000000000000000000000098782B00000000000034EA31BB03000000000100C10200000000000000000000',4102531200000);
INSERT INTO "ledger_entries" VALUES('server/default','approval/bee6dd5768dff676c8d7ee42d78ad0ee/11c89dd051a1514648e0bdecf8f982a677f618caa7e623e56054a50a77a9f874',X'017B226964223A2262656536313862323963376130343833222C22736572766572223A2264656661756C74222C226772616E74223A22616E6E222C2263616C6C6572223A22616E6E222C22746F6F6C223A227265736574222C22617267756D656E7473223A227B7D222C2272756C65223A222F746F6F6C732F72657365742F616374696F6E222C22726561736F6E223A22526573756C74732063616E6E6F74206265207265636F76657265642E222C22617070726F76657273223A6E756C6C2C22766F69645F6166746572223A5B5D2C2261736B65645F6174223A343130323434343830303030302C22657870697265735F6174223A343130353033363830303030302C227374617465223A22617070726F766564222C22646563696465645F6279223A2261646D696E222C226E6F7465223A6E756C6C7D',4105036800000);
INSERT INTO "ledger_entries" VALUES('control','freeze/grant/bob',X'017B226772616E74223A22626F62222C226279223A2261646D696E222C22726561736F6E223A6E756C6C2C2273696E6365223A313739383231383839343833307D',253402300799999);
CREATE TABLE ledger_format (version BIGINT NOT NULL);
INSERT INTO "ledger_format" VALUES(1);
CREATE INDEX ledger_accounts_by_expiry ON ledger_accounts (expires);
CREATE INDEX ledger_entries_by_expiry ON ledger_entries (expires);
CREATE UNIQUE INDEX audit_log_by_request ON audit_log (request_id, kind);
CREATE INDEX audit_log_by_time ON audit_log (at);
COMMIT;
