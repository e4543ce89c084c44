BEGIN TRANSACTION;
CREATE TABLE sagafsm_call_references (
    reference TEXT PRIMARY KEY,
    uid TEXT NOT NULL,
    call_key TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE sagafsm_dead_letters (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    set_aside_at REAL NOT NULL,
    kind TEXT NOT NULL,
    instance TEXT,
    name TEXT,
    reason TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_definitions (
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    latest_body TEXT NOT NULL,
    PRIMARY KEY (saga, version)
);
INSERT INTO "sagafsm_definitions" VALUES('relay',1,'{
  "format": 1,
  "name": "relay",
  "version": 1,
  "states": [
    {
      "name": "start",
      "label": "start",
      "initial": true
    },
    {
      "name": "after_a",
      "label": "after_a"
    },
    {
      "name": "after_b",
      "label": "after_b"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "a",
      "kind": "step",
      "edges": [
        [
          "start",
          "after_a"
        ]
      ],
      "at": "p",
      "command": "a",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_a",
        "at": "p",
        "command": "undo_a",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
    },
    {
      "name": "b",
      "kind": "step",
      "edges": [
        [
          "after_a",
          "after_b"
        ]
      ],
      "at": "q",
      "command": "b",
      "into": "receipt",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_b",
        "at": "q",
        "command": "undo_b",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
    },
    {
      "name": "c",
      "kind": "step",
      "edges": [
        [
          "after_b",
          "done"
        ]
      ],
      "at": "r",
      "command": "c",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Data",
    "fields": {
      "n": {
        "type": "int",
        "required": false
      },
      "amount": {
        "type": "Decimal",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      },
      "items": {
        "type": "tuple[int, ...]",
        "required": false
      },
      "results": {
        "type": "tuple[int, ...]",
        "required": false
      }
    },
    "details": {}
  }
}
');
CREATE TABLE sagafsm_editions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    fingerprint TEXT UNIQUE,
    live_until REAL NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "sagafsm_editions" VALUES(1,'relay',1,'a810d886c24218924ae2a41bee934302',1.7987963443465950489e+09,'{
  "format": 1,
  "name": "relay",
  "version": 1,
  "states": [
    {
      "name": "start",
      "label": "start",
      "initial": true
    },
    {
      "name": "after_a",
      "label": "after_a"
    },
    {
      "name": "after_b",
      "label": "after_b"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "a",
      "kind": "step",
      "edges": [
        [
          "start",
          "after_a"
        ]
      ],
      "at": "p",
      "command": "a",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_a",
        "at": "p",
        "command": "undo_a",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
    },
    {
      "name": "b",
      "kind": "step",
      "edges": [
        [
          "after_a",
          "after_b"
        ]
      ],
      "at": "q",
      "command": "b",
      "into": "receipt",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_b",
        "at": "q",
        "command": "undo_b",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
    },
    {
      "name": "c",
      "kind": "step",
      "edges": [
        [
          "after_b",
          "done"
        ]
      ],
      "at": "r",
      "command": "c",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Data",
    "fields": {
      "n": {
        "type": "int",
        "required": false
      },
      "amount": {
        "type": "Decimal",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      },
      "items": {
        "type": "tuple[int, ...]",
        "required": false
      },
      "results": {
        "type": "tuple[int, ...]",
        "required": false
      }
    },
    "details": {}
  }
}
');
CREATE TABLE sagafsm_indexed_fields (
    uid TEXT NOT NULL,
    field TEXT NOT NULL,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (uid, field)
) WITHOUT ROWID;
CREATE TABLE sagafsm_inputs (uid TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE sagafsm_instances (
    uid TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    status TEXT NOT NULL,
    state TEXT NOT NULL,
    revision INTEGER NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    due REAL,
    owned_by TEXT,
    head TEXT NOT NULL,
    input TEXT NOT NULL,
    data TEXT
);
INSERT INTO "sagafsm_instances" VALUES('0663fee8883d5dd7b2ce0a833cc0546e','handed over','relay',1,'running','after_a',2,1.79879633434923100471e+09,1.79879633435305547714e+09,NULL,NULL,'["after_a","forward","running",0,1798796334.3523817,2,true,false,null,false,null,null,null,false,null,null,null,null,null,"q",{"p":2},4,null,null,null,null,null,null,0,null,null]','{"n":7,"amount":"9.90","receipt":null,"items":[],"results":[]}',NULL);
CREATE TABLE sagafsm_journal (
    uid TEXT NOT NULL,
    revision INTEGER NOT NULL,
    page TEXT NOT NULL,
    PRIMARY KEY (uid, revision)
);
INSERT INTO "sagafsm_journal" VALUES('0663fee8883d5dd7b2ce0a833cc0546e',1,'[[[1798796334.3497932,"started","start",null,0,0,null,null,null,false],[1798796334.3497932,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1798796334.3497932,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8883d5dd7b2ce0a833cc0546e',2,'[[[1798796334.3523817,"succeeded","start","a",1,1,null,null,null,false],[1798796334.3523817,"moved","after_a","a",0,0,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1798796334.3497932,0,0,null,0,false,null,null],[2,"b",1,0,"queued",0,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","q","receipt",false,false,["q","undo_b"],"undo_b"]],[],null,null]');
CREATE TABLE sagafsm_kept_events (
    number BIGINT PRIMARY KEY,
    pile TEXT NOT NULL,
    turn REAL NOT NULL,
    receipt TEXT,
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    event_name TEXT,
    body TEXT NOT NULL
);
INSERT INTO "sagafsm_kept_events" VALUES(3,'["sent","relay","to","q"]',1.79879633445540380478e+09,'["0663fee8883d5dd7b2ce0a833cc0546e",2,null]','relay','to','q','{"specversion":"1.0","id":"0663fee8883d5dd7b2ce0a833cc0546e.handover.2.0","source":"/sagafsm/peers/p","type":"sagafsm.peer.handover","subject":"handed over","datacontenttype":"application/json","data":{"uid":"0663fee8883d5dd7b2ce0a833cc0546e","revision":2,"number":0,"count":1,"text":"{\"sender\":\"p\",\"row\":{\"uid\":\"0663fee8883d5dd7b2ce0a833cc0546e\",\"id\":\"handed over\",\"saga\":\"relay\",\"version\":1,\"status\":\"running\",\"state\":\"after_a\",\"revision\":2,\"created\":1798796334.349231,\"updated\":1798796334.3530555,\"head\":\"[\\\"after_a\\\",\\\"forward\\\",\\\"running\\\",0,1798796334.3523817,2,true,false,null,false,null,null,null,false,null,null,null,null,null,\\\"q\\\",{\\\"p\\\":2},4,null,null,null,null,null,null,0,null,null]\",\"input\":\"{\\\"n\\\":7,\\\"amount\\\":\\\"9.90\\\",\\\"receipt\\\":null,\\\"items\\\":[],\\\"results\\\":[]}\",\"data\":null,\"due\":null,\"owner\":null},\"base\":0,\"pages\":[\"[[[1798796334.3497932,\\\"started\\\",\\\"start\\\",null,0,0,null,null,null,false],[1798796334.3497932,\\\"sent\\\",\\\"start\\\",\\\"a\\\",1,1,null,null,null,false]],[[1,\\\"a\\\",0,0,\\\"sent\\\",1,1,[],null,false,null,null,0,null,null,1798796334.3497932,0,0,null,0,false,null,null]],[[0,\\\"a\\\",\\\"start\\\",0,1,1,null,false,null]],[],[],[[\\\"a\\\",\\\"a\\\",\\\"step\\\",\\\"p\\\",null,false,false,[\\\"p\\\",\\\"undo_a\\\"],\\\"undo_a\\\"]],[],null,null]\",\"[[[1798796334.3523817,\\\"succeeded\\\",\\\"start\\\",\\\"a\\\",1,1,null,null,null,false],[1798796334.3523817,\\\"moved\\\",\\\"after_a\\\",\\\"a\\\",0,0,null,null,null,false]],[[1,\\\"a\\\",0,0,\\\"done\\\",1,1,[1],null,false,null,null,0,null,null,1798796334.3497932,0,0,null,0,false,null,null],[2,\\\"b\\\",1,0,\\\"queued\\\",0,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[1,\\\"b\\\",\\\"after_a\\\",0,2,1,null,false,null]],[],[],[[\\\"b\\\",\\\"b\\\",\\\"step\\\",\\\"q\\\",\\\"receipt\\\",false,false,[\\\"q\\\",\\\"undo_b\\\"],\\\"undo_b\\\"]],[],null,null]\"]}"}}');
CREATE TABLE sagafsm_lines (
    uid TEXT NOT NULL,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    participant TEXT NOT NULL,
    kind TEXT NOT NULL,
    since REAL NOT NULL,
    PRIMARY KEY (uid, participant, kind)
) WITHOUT ROWID;
CREATE TABLE sagafsm_lock_checks (number INTEGER PRIMARY KEY AUTOINCREMENT, lock_key TEXT NOT NULL);
CREATE TABLE sagafsm_lock_holders (lock_key TEXT PRIMARY KEY, place BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE sagafsm_lock_tickets (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    asked REAL NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_locks (
    lock_key TEXT NOT NULL,
    place BIGINT NOT NULL,
    uid TEXT NOT NULL,
    PRIMARY KEY (lock_key, place)
) WITHOUT ROWID;
CREATE TABLE sagafsm_meta (version INTEGER NOT NULL, identity TEXT NOT NULL);
INSERT INTO "sagafsm_meta" VALUES(2,'705d466e45bce7781953d2ae733150f0');
CREATE TABLE sagafsm_outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    event_name TEXT,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_parts (
    uid TEXT NOT NULL,
    revision INTEGER NOT NULL,
    part_number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, revision, part_number)
);
CREATE TABLE sagafsm_pauses (participant TEXT PRIMARY KEY, since REAL NOT NULL, paused_by TEXT);
CREATE TABLE sagafsm_peer (one INTEGER PRIMARY KEY, role_name TEXT NOT NULL);
INSERT INTO "sagafsm_peer" VALUES(1,'peer ''p''');
CREATE TABLE sagafsm_progress (
    uid TEXT NOT NULL,
    call_key TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    reported REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, call_key, attempt)
);
CREATE TABLE sagafsm_received (uid TEXT PRIMARY KEY, last_revision INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE sagafsm_requests (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    instance TEXT NOT NULL,
    kind TEXT NOT NULL,
    sent REAL NOT NULL,
    expires REAL NOT NULL,
    due REAL,
    token TEXT,
    is_kept BOOLEAN NOT NULL,
    verdict TEXT NOT NULL DEFAULT 'pending',
    reason TEXT,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_runners (id TEXT PRIMARY KEY, lease_ends REAL NOT NULL);
INSERT INTO "sagafsm_runners" VALUES('69cf1d810060',1.79879633345698165894e+09);
CREATE TABLE sagafsm_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE INDEX sagafsm_due ON sagafsm_instances (saga, version, due) WHERE due IS NOT NULL;
CREATE INDEX sagafsm_owned ON sagafsm_instances (owned_by) WHERE owned_by IS NOT NULL;
CREATE INDEX sagafsm_live ON sagafsm_instances (status, saga, version, uid)
    WHERE status <> 'completed' AND status <> 'compensated';
CREATE INDEX sagafsm_addressed ON sagafsm_requests (instance, verdict);
CREATE UNIQUE INDEX sagafsm_token ON sagafsm_requests (instance, token) WHERE token IS NOT NULL;
CREATE INDEX sagafsm_unrouted ON sagafsm_requests (due) WHERE due IS NOT NULL;
CREATE INDEX sagafsm_not_live ON sagafsm_instances (status, saga, version, uid, updated, revision, state, created)
    WHERE (status = 'completed' OR status = 'compensated');
CREATE INDEX sagafsm_due_to_unwind ON sagafsm_instances (saga, version, due)
    WHERE due IS NOT NULL AND status = 'compensating';
CREATE INDEX sagafsm_locks_of ON sagafsm_locks (uid);
CREATE INDEX sagafsm_by_field ON sagafsm_indexed_fields (saga, version, field, value, uid);
CREATE INDEX sagafsm_references_of ON sagafsm_call_references (uid);
CREATE INDEX sagafsm_in_line ON sagafsm_lines (saga, version, participant, kind, since);
CREATE INDEX sagafsm_piled ON sagafsm_kept_events (pile, turn, number);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sagafsm_editions',1);
INSERT INTO "sqlite_sequence" VALUES('sagafsm_outbox',3);
COMMIT;
