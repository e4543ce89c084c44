SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA sagafsm;
CREATE TABLE sagafsm.dead_letters (
    number bigint NOT NULL,
    at double precision NOT NULL,
    kind text NOT NULL,
    instance text,
    name text,
    reason text NOT NULL,
    body text NOT NULL
);
ALTER TABLE sagafsm.dead_letters ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.dead_letters_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.definitions (
    saga text NOT NULL,
    version integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE sagafsm.instances (
    uid text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL,
    version integer NOT NULL,
    status text NOT NULL,
    state text NOT NULL,
    revision integer NOT NULL,
    created double precision NOT NULL,
    updated double precision NOT NULL,
    due double precision,
    owner text,
    head text NOT NULL,
    input text NOT NULL,
    data text
);
CREATE TABLE sagafsm.journal (
    uid text NOT NULL COLLATE pg_catalog."C",
    revision integer NOT NULL,
    page text NOT NULL
);
CREATE TABLE sagafsm.meta (
    version integer NOT NULL,
    identity text NOT NULL
);
CREATE TABLE sagafsm.outbox (
    number bigint NOT NULL,
    saga text NOT NULL,
    kind text NOT NULL,
    name text,
    body text NOT NULL
);
ALTER TABLE sagafsm.outbox ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.outbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.parts (
    uid text NOT NULL COLLATE pg_catalog."C",
    revision integer NOT NULL,
    part integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE sagafsm.peer (
    one integer NOT NULL,
    name text NOT NULL
);
CREATE TABLE sagafsm.received (
    uid text NOT NULL COLLATE pg_catalog."C",
    revision integer NOT NULL
);
CREATE TABLE sagafsm.requests (
    number bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    sent double precision NOT NULL,
    expires double precision NOT NULL,
    due double precision,
    token text,
    keep boolean NOT NULL,
    verdict text DEFAULT 'pending'::text NOT NULL,
    reason text,
    body text NOT NULL
);
ALTER TABLE sagafsm.requests ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.requests_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.runners (
    id text NOT NULL,
    expires double precision NOT NULL
);
INSERT INTO sagafsm.definitions VALUES ('abc', 1, '{
  "format": 1,
  "name": "abc",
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
      "at": "p",
      "command": "b",
      "into": "receipt",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_b",
        "at": "p",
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
      "at": "p",
      "command": "c",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "timeout": 3153600000,
      "compensation": {
        "name": "undo_c",
        "at": "p",
        "command": "undo_c",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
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
    }
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('Parent', 1, '{
  "format": 1,
  "name": "Parent",
  "version": 1,
  "states": [
    {
      "name": "start",
      "label": "start",
      "initial": true
    },
    {
      "name": "begun",
      "label": "begun"
    },
    {
      "name": "fanned",
      "label": "fanned"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "begin",
      "kind": "step",
      "edges": [
        [
          "start",
          "begun"
        ]
      ],
      "at": "p",
      "command": "begin",
      "compensation": {
        "name": "undo_begin",
        "at": "p",
        "command": "undo_begin"
      }
    },
    {
      "name": "fan",
      "kind": "subsaga",
      "edges": [
        [
          "begun",
          "fanned"
        ]
      ],
      "each": "map(Data, items)",
      "child": {
        "format": 1,
        "name": "child",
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
            "at": "p",
            "command": "b",
            "into": "receipt",
            "retry": {
              "attempts": 2,
              "delay": 0
            },
            "compensation": {
              "name": "undo_b",
              "at": "p",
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
            "at": "p",
            "command": "c",
            "retry": {
              "attempts": 2,
              "delay": 0
            },
            "compensation": {
              "name": "undo_c",
              "at": "p",
              "command": "undo_c",
              "retry": {
                "attempts": 2,
                "delay": 0
              }
            }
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
          }
        }
      }
    },
    {
      "name": "finish",
      "kind": "step",
      "edges": [
        [
          "fanned",
          "done"
        ]
      ],
      "at": "p",
      "command": "finish",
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
    }
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('child', 1, '{
  "format": 1,
  "name": "child",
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
      "at": "p",
      "command": "b",
      "into": "receipt",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "compensation": {
        "name": "undo_b",
        "at": "p",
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
      "at": "p",
      "command": "c",
      "retry": {
        "attempts": 2,
        "delay": 0
      },
      "compensation": {
        "name": "undo_c",
        "at": "p",
        "command": "undo_c",
        "retry": {
          "attempts": 2,
          "delay": 0
        }
      }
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
    }
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('trip', 1, '{
  "format": 1,
  "name": "trip",
  "version": 1,
  "states": [
    {
      "name": "planned",
      "label": "planned",
      "initial": true
    },
    {
      "name": "booked",
      "label": "booked",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "book_everything",
      "kind": "parallel",
      "edges": [
        [
          "planned",
          "booked"
        ]
      ],
      "members": [
        {
          "name": "book_flight",
          "kind": "step",
          "edges": [
            [
              "planned",
              "booked"
            ]
          ],
          "at": "flights",
          "command": "book_flight",
          "compensation": {
            "name": "cancel_flight",
            "at": "flights",
            "command": "cancel_flight"
          }
        },
        {
          "name": "book_hotel",
          "kind": "step",
          "edges": [
            [
              "planned",
              "booked"
            ]
          ],
          "at": "hotels",
          "command": "book_hotel",
          "compensation": {
            "name": "cancel_hotel",
            "at": "hotels",
            "command": "cancel_hotel"
          }
        },
        {
          "name": "book_car",
          "kind": "step",
          "edges": [
            [
              "planned",
              "booked"
            ]
          ],
          "at": "cars",
          "command": "book_car",
          "when": "needs_car",
          "compensation": {
            "name": "cancel_car",
            "at": "cars",
            "command": "cancel_car"
          }
        },
        {
          "name": "book_excursion",
          "kind": "step",
          "edges": [
            [
              "planned",
              "booked"
            ]
          ],
          "at": "tours",
          "command": "book_excursion",
          "each": "excursions",
          "into": "tickets",
          "compensation": {
            "name": "cancel_excursion",
            "at": "tours",
            "command": "cancel_excursion"
          }
        }
      ]
    }
  ],
  "description": "Book every part of a trip, or none.",
  "data": {
    "name": "Trip",
    "fields": {
      "city": {
        "type": "str",
        "required": true
      },
      "excursions": {
        "type": "tuple[str, ...]",
        "required": false
      },
      "needs_car": {
        "type": "bool",
        "required": false
      },
      "tickets": {
        "type": "tuple[str, ...]",
        "required": false
      }
    }
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('delivery', 1, '{
  "format": 1,
  "name": "delivery",
  "version": 1,
  "states": [
    {
      "name": "ordered",
      "label": "ordered",
      "initial": true
    },
    {
      "name": "accepted",
      "label": "accepted"
    },
    {
      "name": "paid",
      "label": "paid, needs a driver"
    },
    {
      "name": "on_its_way",
      "label": "on_its_way",
      "final": true
    },
    {
      "name": "undeliverable",
      "label": "undeliverable",
      "final": true,
      "abort": true
    }
  ],
  "transitions": [
    {
      "name": "accept_order",
      "kind": "step",
      "edges": [
        [
          "ordered",
          "accepted"
        ]
      ],
      "at": "restaurant",
      "command": "accept_order",
      "compensation": {
        "name": "withdraw_order",
        "at": "restaurant",
        "command": "withdraw_order"
      }
    },
    {
      "name": "take_payment",
      "kind": "step",
      "edges": [
        [
          "accepted",
          "paid"
        ]
      ],
      "at": "payments",
      "command": "take_payment",
      "compensation": {
        "name": "refund_payment",
        "at": "payments",
        "command": "refund_payment"
      }
    },
    {
      "name": "driver_found",
      "kind": "wait",
      "edges": [
        [
          "paid",
          "on_its_way"
        ]
      ],
      "into": "driver"
    },
    {
      "name": "no_driver",
      "kind": "move",
      "edges": [
        [
          "paid",
          "undeliverable"
        ]
      ],
      "after": 600.0
    }
  ],
  "description": "Cook and charge first, then wait for a driver.",
  "data": {
    "name": "Delivery",
    "fields": {
      "meal": {
        "type": "str",
        "required": true
      },
      "price": {
        "type": "Decimal",
        "required": true
      },
      "driver": {
        "type": "str",
        "required": false
      }
    }
  }
}
');
INSERT INTO sagafsm.instances VALUES ('0663f79deb202b6c23c1b256dcc2c8f4', 'completed', 'abc', 1, 'completed', 'done', 4, 1798765017.765981, 1798765017.8886604, NULL, NULL, '["done","completed","completed",2,1798765017.8885734,3,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663f79ded11ce0009c1352861d53899', 'stuck', 'abc', 1, 'stuck', 'after_b', 7, 1798765017.8953028, 1798765018.0413892, NULL, NULL, '["after_b","unwinding","stuck",2,1798765017.9374259,2,false,false,{"step":"c","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"undo_b","reason":"error","details":"OSError: down"},null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663f79defa0820a644b481a1aaacb25', 'pending', 'abc', 1, 'running', 'after_b', 4, 1798765018.0629125, 1798765018.1013358, 4952365018.101138, NULL, '["after_b","forward","running",2,1798765018.0813324,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663f79df0413a89a7970737e8bb269a-2', 'parent#fan.2', 'child', 1, 'stuck', 'after_a', 8, 1798765018.1200242, 1798765018.296224, NULL, NULL, '["after_a","unwinding","stuck",2,1798765018.159382,1,false,false,{"step":"finish","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,["parent",2,1,false],null,{"step":"undo_a","reason":"no","details":{"why":"é"}},null,null,0]', '{"n":1,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":1,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663f79df0413a89a7970737e8bb269a', 'parent', 'Parent', 1, 'stuck', 'fanned', 6, 1798765018.1040566, 1798765018.3329916, NULL, NULL, '["fanned","unwinding","stuck",0,1798765018.1964433,2,false,false,{"step":"finish","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[1],"results":[]}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663f79df4c12cb9a895b0c916f92b68', 'timer', 'delivery', 1, 'running', 'paid', 4, 1798765018.3984733, 1798765018.4752915, 1798765618.4747484, NULL, '["paid","forward","running",0,1798765018.4747484,2,false,false,null,false,null,["no_driver",1798765618.4747484],null,false,null,null,null,null,null,null,null,0]', '{"meal":"ramen","price":"14.50","driver":""}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663f79df3f4c0da59c059a3b0625534', 'batch', 'trip', 1, 'stuck', 'planned', 4, 1798765018.3383849, 1798765018.39543, NULL, NULL, '["planned","unwinding","stuck",0,1798765018.3383849,1,true,false,{"step":"book_car","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"}},null,null,0]', '{"city":"x","excursions":[],"needs_car":true,"tickets":[]}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663f79df5f8a257645d8937616fefa8', 'in doubt', 'abc', 1, 'running', 'after_b', 4, 1798765018.4786887, 1798765018.502333, 1798765018.502254, NULL, '["after_b","forward","running",2,1798765018.493789,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663f79df71d0c51e5c564e6c3c8efb4', 'new', 'abc', 1, 'running', 'start', 0, 1798765018.5535495, 1798765018.5535495, 1798765018.5535495, NULL, '["start","new","running",0,0.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', NULL);
INSERT INTO sagafsm.journal VALUES ('0663f79deb202b6c23c1b256dcc2c8f4', 1, '[[[1798765017.768067,"started","start",null,0,0,null,null,null],[1798765017.768067,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79deb202b6c23c1b256dcc2c8f4', 2, '[[[1798765017.7844079,"succeeded","start","a",1,1,null,null,null],[1798765017.7844079,"moved","after_a","a",0,0,null,null,null],[1798765017.7844079,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79deb202b6c23c1b256dcc2c8f4', 3, '[[[1798765017.8839278,"succeeded","after_a","b",2,1,null,null,null],[1798765017.8839278,"moved","after_b","b",0,0,null,null,null],[1798765017.8839278,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79deb202b6c23c1b256dcc2c8f4', 4, '[[[1798765017.8885734,"succeeded","after_b","c",3,1,null,null,null],[1798765017.8885734,"moved","done","c",0,0,null,null,null],[1798765017.8885734,"completed","done",null,0,0,null,null,null]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 1, '[[[1798765017.895424,"started","start",null,0,0,null,null,null],[1798765017.895424,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 2, '[[[1798765017.9102254,"succeeded","start","a",1,1,null,null,null],[1798765017.9102254,"moved","after_a","a",0,0,null,null,null],[1798765017.9102254,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 3, '[[[1798765017.9374259,"succeeded","after_a","b",2,1,null,null,null],[1798765017.9374259,"moved","after_b","b",0,0,null,null,null],[1798765017.9374259,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 4, '[[[1798765017.9463813,"rejected","after_b","c",3,1,"no",{"why":"é"},null],[1798765017.9463813,"unwinding","after_b","c",0,0,"no",null,null],[1798765017.9463813,"sent","after_b","undo_b",-2,1,null,null,null]],[[3,"c",2,2,"failed",1,1,[],null,false,null,{"step":"c","reason":"no","details":{"why":"é"}},0,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,{"step":"c","reason":"no","details":{"why":"é"}},true],[1,"b","after_a",0,2,1,null,true]],["{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 5, '[[[1798765017.9794781,"doubt","after_b","undo_b",-2,1,"error","OSError: down",null]],[[-2,"b",1,3,"backoff",1,1,[],null,true,1798765017.9794781,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 6, '[[[1798765018.0353606,"sent","after_b","undo_b",-2,2,null,null,null]],[[-2,"b",1,3,"sent",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79ded11ce0009c1352861d53899', 7, '[[[1798765018.0413089,"doubt","after_b","undo_b",-2,2,"error","OSError: down",null],[1798765018.0413089,"gave_up","after_b","undo_b",-2,2,"error",null,null],[1798765018.0413089,"stuck","after_b","undo_b",0,0,"error","OSError: down",null]],[[-2,"b",1,3,"blocked",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79defa0820a644b481a1aaacb25', 1, '[[[1798765018.063036,"started","start",null,0,0,null,null,null],[1798765018.063036,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79defa0820a644b481a1aaacb25', 2, '[[[1798765018.0702665,"succeeded","start","a",1,1,null,null,null],[1798765018.0702665,"moved","after_a","a",0,0,null,null,null],[1798765018.0702665,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79defa0820a644b481a1aaacb25', 3, '[[[1798765018.0813324,"succeeded","after_a","b",2,1,null,null,null],[1798765018.0813324,"moved","after_b","b",0,0,null,null,null],[1798765018.0813324,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79defa0820a644b481a1aaacb25', 4, '[[[1798765018.1012826,"pending","after_b","c",3,1,null,null,null]],[[3,"c",2,2,"pending",1,1,[],null,false,4952365018.101138,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 1, '[[[1798765018.1041842,"started","start",null,0,0,null,null,null],[1798765018.1041842,"sent","start","begin",1,1,null,null,null]],[[1,"begin",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"begin","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 2, '[[[1798765018.1200242,"succeeded","start","begin",1,1,null,null,null],[1798765018.1200242,"moved","begun","begin",0,0,null,null,null],[1798765018.1200242,"sent","begun","fan",2,1,null,null,null]],[[1,"begin",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"fan",1,1,"pending",1,0,[],null,false,null,null,0,null,null]],[[1,"fan","begun",0,2,1,null,false]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":null,\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 1, '[[[1798765018.139011,"started","start",null,0,0,null,null,null],[1798765018.139011,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 2, '[[[1798765018.1471405,"succeeded","start","a",1,1,null,null,null],[1798765018.1471405,"moved","after_a","a",0,0,null,null,null],[1798765018.1471405,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 3, '[[[1798765018.1578224,"succeeded","after_a","b",2,1,null,null,null],[1798765018.1578224,"moved","after_b","b",0,0,null,null,null],[1798765018.1578224,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 4, '[[[1798765018.159382,"succeeded","after_b","c",3,1,null,null,null],[1798765018.159382,"moved","done","c",0,0,null,null,null],[1798765018.159382,"completed","done",null,0,0,null,null,null]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 3, '[[[1798765018.1964433,"succeeded","begun","fan",2,1,null,null,null],[1798765018.1964433,"moved","fanned","fan",0,0,null,null,null],[1798765018.1965146,"sent","fanned","finish",3,1,null,null,null]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null],[3,"finish",2,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"finish","fanned",0,3,1,null,false]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 4, '[[[1798765018.2014925,"rejected","fanned","finish",3,1,"no",{"why":"é"},null],[1798765018.2014925,"unwinding","fanned","finish",0,0,"no",null,null],[1798765018.2014925,"sent","fanned","fan",-2,1,null,null,null]],[[3,"finish",2,0,"failed",1,1,[],null,false,null,{"step":"finish","reason":"no","details":{"why":"é"}},0,null,null],[-2,"fan",1,null,"pending",1,0,[],null,false,null,null,0,null,null]],[[2,"finish","fanned",0,3,1,{"step":"finish","reason":"no","details":{"why":"é"}},true],[1,"fan","begun",0,2,1,null,true]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 5, '[[[1798765018.2326393,"cancel","done",null,0,0,null,null,"parent"],[1798765018.2326393,"unwinding","done","finish",0,0,"no",null,null],[1798765018.2327104,"sent","done","undo_c",-3,1,null,null,null]],[[-3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,true]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 6, '[[[1798765018.241075,"succeeded","done","undo_c",-3,1,null,null,null],[1798765018.241075,"moved_back","after_b","c",0,0,null,null,null],[1798765018.241075,"sent","after_b","undo_b",-2,1,null,null,null]],[[-3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,true]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 5, '[[],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 8, '[[[1798765018.2961419,"rejected","after_a","undo_a",-1,1,"no",{"why":"é"},null],[1798765018.2961419,"stuck","after_a","undo_a",0,0,"no",{"why":"é"},null]],[[-1,"a",0,0,"blocked",1,1,[],null,false,null,{"step":"undo_a","reason":"no","details":{"why":"é"}},0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a', 6, '[[[1798765018.332932,"stuck","fanned","fan",0,0,"child_stuck","parent#fan.2",null]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"}]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df0413a89a7970737e8bb269a-2', 7, '[[[1798765018.2729845,"succeeded","after_b","undo_b",-2,1,null,null,null],[1798765018.2729845,"moved_back","after_a","b",0,0,null,null,null],[1798765018.2729845,"sent","after_a","undo_a",-1,1,null,null,null]],[[-2,"b",1,3,"done",1,1,[1],null,false,null,null,0,null,null],[-1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,true]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df3f4c0da59c059a3b0625534', 1, '[[[1798765018.3500786,"started","planned",null,0,0,null,null,null],[1798765018.3500786,"sent","planned","book_flight",1,1,null,null,null],[1798765018.3500786,"sent","planned","book_hotel",2,1,null,null,null],[1798765018.3500786,"sent","planned","book_car",3,1,null,null,null]],[[1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[3,"book_car",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"book_everything","planned",0,1,3,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df3f4c0da59c059a3b0625534', 2, '[[[1798765018.3874507,"succeeded","planned","book_flight",1,1,null,null,null],[1798765018.3874946,"succeeded","planned","book_hotel",2,1,null,null,null]],[[1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"book_hotel",0,0,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df3f4c0da59c059a3b0625534', 3, '[[[1798765018.3883975,"rejected","planned","book_car",3,1,"no",{"why":"é"},null],[1798765018.3883975,"unwinding","planned","book_car",0,0,"no",null,null],[1798765018.3883975,"sent","planned","cancel_hotel",-2,1,null,null,null],[1798765018.3883975,"sent","planned","cancel_flight",-1,1,null,null,null]],[[3,"book_car",0,0,"failed",1,1,[],null,false,null,{"step":"book_car","reason":"no","details":{"why":"é"}},0,null,null],[-2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[-1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"book_everything","planned",0,1,3,{"step":"book_car","reason":"no","details":{"why":"é"}},true]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df3f4c0da59c059a3b0625534', 4, '[[[1798765018.3953447,"rejected","planned","cancel_hotel",-2,1,"no",{"why":"é"},null],[1798765018.3953447,"stuck","planned","cancel_hotel",0,0,"no",{"why":"é"},null],[1798765018.3954098,"succeeded","planned","cancel_flight",-1,1,null,null,null]],[[-2,"book_hotel",0,0,"blocked",1,1,[],null,false,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"}},0,null,null],[-1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df4c12cb9a895b0c916f92b68', 1, '[[],[],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df4c12cb9a895b0c916f92b68', 2, '[[[1798765018.4665284,"started","ordered",null,0,0,null,null,null],[1798765018.4665284,"sent","ordered","accept_order",1,1,null,null,null]],[[1,"accept_order",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"accept_order","ordered",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df4c12cb9a895b0c916f92b68', 3, '[[[1798765018.4719076,"succeeded","ordered","accept_order",1,1,null,null,null],[1798765018.4719076,"moved","accepted","accept_order",0,0,null,null,null],[1798765018.4719076,"sent","accepted","take_payment",2,1,null,null,null]],[[1,"accept_order",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"take_payment",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"take_payment","accepted",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df4c12cb9a895b0c916f92b68', 4, '[[[1798765018.4747484,"succeeded","accepted","take_payment",2,1,null,null,null],[1798765018.4747484,"moved","paid","take_payment",0,0,null,null,null]],[[2,"take_payment",1,0,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df5f8a257645d8937616fefa8', 1, '[[[1798765018.4787958,"started","start",null,0,0,null,null,null],[1798765018.4787958,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df5f8a257645d8937616fefa8', 2, '[[[1798765018.48328,"succeeded","start","a",1,1,null,null,null],[1798765018.48328,"moved","after_a","a",0,0,null,null,null],[1798765018.48328,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df5f8a257645d8937616fefa8', 3, '[[[1798765018.493789,"succeeded","after_a","b",2,1,null,null,null],[1798765018.493789,"moved","after_b","b",0,0,null,null,null],[1798765018.493789,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO sagafsm.journal VALUES ('0663f79df5f8a257645d8937616fefa8', 4, '[[[1798765018.502254,"doubt","after_b","c",3,1,"shutdown",null,null]],[[3,"c",2,2,"queued",1,0,[],null,true,null,null,0,null,null]],[],[],[]]');
INSERT INTO sagafsm.meta VALUES (1, 'd9ad4f1e55de43318c5d482626582a76');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (5, 'batch', 'retry', 1798765018.578035, 1798765018.578035, 0, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (6, 'parent', 'retry', 1798765018.5843627, 1798765018.5843627, 0, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (7, 'stuck', 'retry', 1798765018.5865803, 1798765018.5865803, 0, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (8, 'pending', 'reply', 1798765018.6071608, 1798765018.6071608, 0, NULL, true, 'pending', NULL, '{"kind":"reply","call":"c","attempt":null,"outcome":{"kind":"succeeded"}}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (9, 'timer', 'signal', 1798765018.6204212, 1801357018.6204212, 0, NULL, true, 'pending', NULL, '{"kind":"signal","name":"driver_found","payload":"\"d-7\"","ttl":2592000.0}');
INSERT INTO sagafsm.runners VALUES ('3e2906066c5a', 1798765017.517188);
SELECT pg_catalog.setval('sagafsm.dead_letters_number_seq', 1, false);
SELECT pg_catalog.setval('sagafsm.outbox_number_seq', 1, false);
SELECT pg_catalog.setval('sagafsm.requests_number_seq', 9, true);
ALTER TABLE ONLY sagafsm.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (saga, version);
ALTER TABLE ONLY sagafsm.instances
    ADD CONSTRAINT instances_id_key UNIQUE (id);
ALTER TABLE ONLY sagafsm.instances
    ADD CONSTRAINT instances_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY sagafsm.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (uid, revision);
ALTER TABLE ONLY sagafsm.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (uid, revision, part);
ALTER TABLE ONLY sagafsm.peer
    ADD CONSTRAINT peer_pkey PRIMARY KEY (one);
ALTER TABLE ONLY sagafsm.received
    ADD CONSTRAINT received_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY sagafsm.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.runners
    ADD CONSTRAINT runners_pkey PRIMARY KEY (id);
CREATE INDEX sagafsm_addressed ON sagafsm.requests USING btree (instance, verdict);
CREATE INDEX sagafsm_due ON sagafsm.instances USING btree (saga, version, due) WHERE (due IS NOT NULL);
CREATE INDEX sagafsm_live ON sagafsm.instances USING btree (status, saga, version, uid) WHERE ((status <> 'completed'::text) AND (status <> 'compensated'::text));
CREATE INDEX sagafsm_owned ON sagafsm.instances USING btree (owner) WHERE (owner IS NOT NULL);
CREATE UNIQUE INDEX sagafsm_token ON sagafsm.requests USING btree (instance, token) WHERE (token IS NOT NULL);
CREATE INDEX sagafsm_unrouted ON sagafsm.requests USING btree (due) WHERE (due IS NOT NULL);
