CREATE TABLE public.audit_inbox (
    id bigint NOT NULL,
    record text NOT NULL
);
ALTER TABLE public.audit_inbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_inbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.audit_log (
    seq bigint NOT NULL,
    at bigint NOT NULL,
    kind text NOT NULL,
    request_id text NOT NULL,
    server text NOT NULL,
    grant_name text NOT NULL,
    caller text NOT NULL,
    tool text NOT NULL,
    decision text NOT NULL,
    entry text NOT NULL
);
CREATE TABLE public.ledger_accounts (
    name text NOT NULL COLLATE pg_catalog."C",
    written bigint NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE public.ledger_entries (
    account text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    bytes bytea NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE public.ledger_format (
    version bigint NOT NULL
);
INSERT INTO public.audit_log VALUES (1, 1798218924197, 'decision', '9014e5b256d552960000000000000000', 'default', 'ann', 'ann', 'buy', 'allow', '{"seq":1,"prev":"0000000000000000000000000000000000000000000000000000000000000000","kind":"decision","time":"2026-12-25T17:15:24.197Z","request_id":"9014e5b256d552960000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"buy","target":null,"arguments":["amount"],"values":{"amount":1},"policy":"5b4338a767982697","approval":null,"decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":null,"upstream_status":null,"latency_ms":null,"hash":"8718fcc82d25a0f46213bc5ff3eb4e055a38d93f57e56da44a7928b1841ebb6d"}');
INSERT INTO public.audit_log VALUES (2, 1798218924197, 'outcome', '9014e5b256d552960000000000000000', '', '', '', '', 'allow', '{"seq":2,"prev":"8718fcc82d25a0f46213bc5ff3eb4e055a38d93f57e56da44a7928b1841ebb6d","kind":"outcome","time":"2026-12-25T17:15:24.197Z","request_id":"9014e5b256d552960000000000000000","decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":200,"upstream_status":200,"latency_ms":224,"hash":"3088cff3b3580ff545e52f9d4673ada3b17c56cf662b5ad5105a20ac0187e5a4"}');
INSERT INTO public.audit_log VALUES (3, 1798218924451, 'decision', 'a836a2dffc37aa640000000000000000', 'default', 'ann', 'ann', 'reset', 'approve', '{"seq":3,"prev":"3088cff3b3580ff545e52f9d4673ada3b17c56cf662b5ad5105a20ac0187e5a4","kind":"decision","time":"2026-12-25T17:15:24.451Z","request_id":"a836a2dffc37aa640000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"reset","target":null,"arguments":[],"policy":"5b4338a767982697","approval":"bee6bd67a205f02f","decision":"approve","rule":"/tools/reset/action","cause":null,"shadow":null,"status":200,"upstream_status":null,"latency_ms":11,"hash":"de6212d10650df5bbf48d41cb9f91d068dd1560289c38cced3e47bc3fb65c418"}');
INSERT INTO public.audit_log VALUES (4, 1798218936411, 'decision', '30f6c5e655f84cfb0000000000000000', 'default', 'ann', 'ann', 'buy', 'allow', '{"seq":4,"prev":"de6212d10650df5bbf48d41cb9f91d068dd1560289c38cced3e47bc3fb65c418","kind":"decision","time":"2026-12-25T17:15:36.411Z","request_id":"30f6c5e655f84cfb0000000000000000","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"buy","target":null,"arguments":["amount"],"values":{"amount":70.5},"policy":"5b4338a767982697","approval":null,"decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":null,"upstream_status":null,"latency_ms":null,"hash":"6f025a2618ffef2d3e0931890da49765605e47d2852ff0021fdab62bd172b3a7"}');
INSERT INTO public.audit_log VALUES (5, 1798218936411, 'outcome', '30f6c5e655f84cfb0000000000000000', '', '', '', '', 'allow', '{"seq":5,"prev":"6f025a2618ffef2d3e0931890da49765605e47d2852ff0021fdab62bd172b3a7","kind":"outcome","time":"2026-12-25T17:15:36.411Z","request_id":"30f6c5e655f84cfb0000000000000000","decision":"allow","rule":"/tools/buy","cause":null,"shadow":null,"status":200,"upstream_status":200,"latency_ms":332,"hash":"1c70051246bed2f4e32dc99398a0a5977dc6cc0f24196f66f18f33185e051f4c"}');
INSERT INTO public.audit_log VALUES (6, 1798218936769, 'decision', '30f6c5e655f84cfb0000000000000001', 'default', 'ann', 'ann', 'reset', 'approve', '{"seq":6,"prev":"1c70051246bed2f4e32dc99398a0a5977dc6cc0f24196f66f18f33185e051f4c","kind":"decision","time":"2026-12-25T17:15:36.769Z","request_id":"30f6c5e655f84cfb0000000000000001","rpc_id":1,"server":"default","grant":"ann","caller":"ann","method":"tools/call","tool":"reset","target":null,"arguments":[],"policy":"5b4338a767982697","approval":"bee6a31ff52be21e","decision":"approve","rule":"/tools/reset/action","cause":null,"shadow":null,"status":200,"upstream_status":null,"latency_ms":24,"hash":"08b24be77c94b3f77f9eada2b6fa359b90ee96ebf2a4a6bc9500ecbd53618b1e"}');
INSERT INTO public.audit_log VALUES (7, 1798218936939, 'admin', '718aa4e156c2e14516e02ecea4634d63', 'default', 'ann', 'ann', 'reset', '', '{"seq":7,"prev":"08b24be77c94b3f77f9eada2b6fa359b90ee96ebf2a4a6bc9500ecbd53618b1e","kind":"admin","time":"2026-12-25T17:15:36.939Z","request_id":"718aa4e156c2e14516e02ecea4634d63","admin":"admin","role":"admin","action":"approve","server":"default","grant":"ann","caller":"ann","tool":"reset","approval":"bee6a31ff52be21e","reason":null,"hash":"0eab3b6893f37495c4bab9e8ace6c8c109ce54af4f4a97ea15ac03424cfd788b"}');
INSERT INTO public.audit_log VALUES (8, 1798218936993, 'admin', 'ff318fd0f30142846cbf251f47f0e94a', '', 'bob', '', '', '', '{"seq":8,"prev":"0eab3b6893f37495c4bab9e8ace6c8c109ce54af4f4a97ea15ac03424cfd788b","kind":"admin","time":"2026-12-25T17:15:36.993Z","request_id":"ff318fd0f30142846cbf251f47f0e94a","admin":"admin","role":"admin","action":"freeze","server":null,"grant":"bob","caller":null,"tool":null,"approval":null,"reason":null,"hash":"e72b526ff29785b939fed49b20e15871ee8d6031652d9d186fcc6c925d28b3a5"}');
INSERT INTO public.ledger_accounts VALUES ('caller/ann', 4102444800000, 4102534800000);
INSERT INTO public.ledger_accounts VALUES ('server/default', 4102444800000, 4105040400000);
INSERT INTO public.ledger_accounts VALUES ('control', 1798218937003, 253402300800000);
INSERT INTO public.ledger_entries VALUES ('caller/ann', 'counter/enforce/grant//spend/86400s', '\x010000000064000000000000000000000098782b00000000000034ea31bb03000000000100c10200000000000000000000', 4102531200000);
INSERT INTO public.ledger_entries VALUES ('server/default', 'approval/bee6dd5768dff676c8d7ee42d78ad0ee/11c89dd051a1514648e0bdecf8f982a677f618caa7e623e56054a50a77a9f874', '\x017b226964223a2262656536613331666635326265323165222c22736572766572223a2264656661756c74222c226772616e74223a22616e6e222c2263616c6c6572223a22616e6e222c22746f6f6c223a227265736574222c22617267756d656e7473223a227b7d222c2272756c65223a222f746f6f6c732f72657365742f616374696f6e222c22726561736f6e223a22526573756c74732063616e6e6f74206265207265636f76657265642e222c22617070726f76657273223a6e756c6c2c22766f69645f6166746572223a5b5d2c2261736b65645f6174223a343130323434343830303030302c22657870697265735f6174223a343130353033363830303030302c227374617465223a22617070726f766564222c22646563696465645f6279223a2261646d696e222c226e6f7465223a6e756c6c7d', 4105036800000);
INSERT INTO public.ledger_entries VALUES ('control', 'freeze/grant/bob', '\x017b226772616e74223a22626f62222c226279223a2261646d696e222c22726561736f6e223a6e756c6c2c2273696e6365223a313739383231383933373030337d', 253402300799999);
INSERT INTO public.ledger_format VALUES (1);
SELECT pg_catalog.setval('public.audit_inbox_id_seq', 8, true);
ALTER TABLE ONLY public.audit_inbox
    ADD CONSTRAINT audit_inbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.ledger_accounts
    ADD CONSTRAINT ledger_accounts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.ledger_entries
    ADD CONSTRAINT ledger_entries_pkey PRIMARY KEY (account, name);
CREATE UNIQUE INDEX audit_log_by_request ON public.audit_log USING btree (request_id, kind);
CREATE INDEX audit_log_by_time ON public.audit_log USING btree (at);
CREATE INDEX ledger_accounts_by_expiry ON public.ledger_accounts USING btree (expires);
CREATE INDEX ledger_entries_by_expiry ON public.ledger_entries USING btree (expires);
