SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA sagafsm;
CREATE TABLE sagafsm.call_references (
    reference text NOT NULL COLLATE pg_catalog."C",
    uid text NOT NULL COLLATE pg_catalog."C",
    call_key text NOT NULL
);
CREATE TABLE sagafsm.dead_letters (
    number bigint NOT NULL,
    set_aside_at double precision NOT NULL,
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
    latest_body text NOT NULL
);
CREATE TABLE sagafsm.editions (
    number bigint NOT NULL,
    saga text NOT NULL,
    version integer NOT NULL,
    fingerprint text,
    live_until double precision NOT NULL,
    body text NOT NULL
);
ALTER TABLE sagafsm.editions ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.editions_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.indexed_fields (
    uid text NOT NULL COLLATE pg_catalog."C",
    field text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE sagafsm.inputs (
    uid text NOT NULL COLLATE pg_catalog."C",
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
    owned_by text,
    head text NOT NULL,
    input text NOT NULL,
    data text
);
CREATE TABLE sagafsm.journal (
    uid text NOT NULL COLLATE pg_catalog."C",
    revision integer NOT NULL,
    page text NOT NULL
);
CREATE TABLE sagafsm.kept_events (
    number bigint NOT NULL,
    pile text NOT NULL COLLATE pg_catalog."C",
    turn double precision NOT NULL,
    receipt text,
    saga text NOT NULL,
    kind text NOT NULL,
    event_name text,
    body text NOT NULL
);
CREATE TABLE sagafsm.lines (
    uid text NOT NULL COLLATE pg_catalog."C",
    saga text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    participant text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    since double precision NOT NULL
);
CREATE TABLE sagafsm.lock_checks (
    number bigint NOT NULL,
    lock_key text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE sagafsm.lock_checks ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.lock_checks_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.lock_holders (
    lock_key text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL
);
CREATE TABLE sagafsm.lock_tickets (
    number bigint NOT NULL,
    uid text NOT NULL COLLATE pg_catalog."C",
    asked double precision NOT NULL,
    kind text NOT NULL,
    body text NOT NULL
);
ALTER TABLE sagafsm.lock_tickets ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sagafsm.lock_tickets_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sagafsm.locks (
    lock_key text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    uid text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE sagafsm.meta (
    version integer NOT NULL,
    identity text NOT NULL
);
CREATE TABLE sagafsm.outbox (
    number bigint NOT NULL,
    saga text NOT NULL,
    kind text NOT NULL,
    event_name text,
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
    part_number integer NOT NULL,
    body text NOT NULL
);
CREATE TABLE sagafsm.pauses (
    participant text NOT NULL,
    since double precision NOT NULL,
    paused_by text
);
CREATE TABLE sagafsm.peer (
    one integer NOT NULL,
    role_name text NOT NULL
);
CREATE TABLE sagafsm.progress (
    uid text NOT NULL COLLATE pg_catalog."C",
    call_key text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    reported double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE sagafsm.received (
    uid text NOT NULL COLLATE pg_catalog."C",
    last_revision integer NOT NULL
);
CREATE TABLE sagafsm.requests (
    number bigint NOT NULL,
    instance text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    sent double precision NOT NULL,
    expires double precision NOT NULL,
    due double precision,
    token text,
    is_kept boolean NOT NULL,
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
    lease_ends double precision NOT NULL
);
CREATE TABLE sagafsm.settings (
    name text NOT NULL,
    value text NOT NULL
);
INSERT INTO sagafsm.call_references VALUES ('payout-1', '0663fee8a3ce11fdda1a5881b7d788d4', '0663fee8a3ce11fdda1a5881b7d788d4.1');
INSERT INTO sagafsm.call_references VALUES ('erasure-1', '0663fee8a4eb9a01d910c88568f97688-2', '0663fee8a4eb9a01d910c88568f97688-2.2');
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
    },
    "details": {}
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
          },
          "details": {}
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
    },
    "details": {}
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
    },
    "details": {}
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
    },
    "details": {}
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('payout', 1, '{
  "format": 1,
  "name": "payout",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "paid",
      "label": "paid",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "pay",
      "kind": "step",
      "edges": [
        [
          "new",
          "paid"
        ]
      ],
      "at": "bank",
      "command": "pay",
      "into": "receipt",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "index": [
    "account",
    "receipt"
  ],
  "lock": "account",
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('export', 1, '{
  "format": 1,
  "name": "export",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "export",
      "kind": "step",
      "edges": [
        [
          "new",
          "done"
        ]
      ],
      "at": "archive",
      "command": "export",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('letter', 1, '{
  "format": 1,
  "name": "letter",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "post",
      "kind": "step",
      "edges": [
        [
          "new",
          "done"
        ]
      ],
      "at": "mail",
      "command": "post",
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('loop', 1, '{
  "format": 1,
  "name": "loop",
  "version": 1,
  "states": [
    {
      "name": "due",
      "label": "due",
      "initial": true
    },
    {
      "name": "billed",
      "label": "billed"
    },
    {
      "name": "resting",
      "label": "resting"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "bill",
      "kind": "step",
      "edges": [
        [
          "due",
          "billed"
        ]
      ],
      "at": "bank",
      "command": "bill",
      "compensation": {
        "name": "unbill",
        "at": "bank",
        "command": "unbill"
      }
    },
    {
      "name": "rest",
      "kind": "move",
      "edges": [
        [
          "billed",
          "resting"
        ]
      ],
      "when": "turn == LAST_TURN"
    },
    {
      "name": "settle",
      "kind": "move",
      "edges": [
        [
          "billed",
          "due"
        ]
      ],
      "when": "is final",
      "update": "next turn",
      "checkpoint": true
    },
    {
      "name": "again",
      "kind": "move",
      "edges": [
        [
          "billed",
          "due"
        ]
      ],
      "update": "next turn"
    },
    {
      "name": "quit",
      "kind": "wait",
      "edges": [
        [
          "resting",
          "done"
        ]
      ]
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('closure', 1, '{
  "format": 1,
  "name": "closure",
  "version": 1,
  "states": [
    {
      "name": "open",
      "label": "open",
      "initial": true
    },
    {
      "name": "frozen",
      "label": "frozen"
    },
    {
      "name": "closed",
      "label": "closed",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "freeze",
      "kind": "step",
      "edges": [
        [
          "open",
          "frozen"
        ]
      ],
      "at": "bank",
      "command": "freeze",
      "compensation": {
        "name": "thaw",
        "at": "bank",
        "command": "thaw"
      }
    },
    {
      "name": "close",
      "kind": "subsaga",
      "edges": [
        [
          "frozen",
          "closed"
        ]
      ],
      "pivot": true,
      "child": {
        "format": 1,
        "name": "erasure",
        "version": 1,
        "states": [
          {
            "name": "new",
            "label": "new",
            "initial": true
          },
          {
            "name": "marked",
            "label": "marked"
          },
          {
            "name": "approved",
            "label": "approved"
          },
          {
            "name": "erased",
            "label": "erased",
            "final": true
          }
        ],
        "transitions": [
          {
            "name": "mark",
            "kind": "step",
            "edges": [
              [
                "new",
                "marked"
              ]
            ],
            "at": "archive",
            "command": "mark",
            "compensation": {
              "name": "unmark",
              "at": "archive",
              "command": "unmark"
            }
          },
          {
            "name": "approve",
            "kind": "wait",
            "edges": [
              [
                "marked",
                "approved"
              ]
            ]
          },
          {
            "name": "erase",
            "kind": "step",
            "edges": [
              [
                "approved",
                "erased"
              ]
            ],
            "at": "archive",
            "command": "erase",
            "timeout": 3153600000,
            "pivot": true
          }
        ],
        "data": {
          "name": "Job",
          "fields": {
            "account": {
              "type": "str",
              "required": false
            },
            "document": {
              "type": "str",
              "required": false
            },
            "turn": {
              "type": "int",
              "required": false
            },
            "checkpoint_at": {
              "type": "int | None",
              "required": false
            },
            "receipt": {
              "type": "str | None",
              "required": false
            }
          },
          "details": {}
        }
      }
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('erasure', 1, '{
  "format": 1,
  "name": "erasure",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "marked",
      "label": "marked"
    },
    {
      "name": "approved",
      "label": "approved"
    },
    {
      "name": "erased",
      "label": "erased",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "mark",
      "kind": "step",
      "edges": [
        [
          "new",
          "marked"
        ]
      ],
      "at": "archive",
      "command": "mark",
      "compensation": {
        "name": "unmark",
        "at": "archive",
        "command": "unmark"
      }
    },
    {
      "name": "approve",
      "kind": "wait",
      "edges": [
        [
          "marked",
          "approved"
        ]
      ]
    },
    {
      "name": "erase",
      "kind": "step",
      "edges": [
        [
          "approved",
          "erased"
        ]
      ],
      "at": "archive",
      "command": "erase",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.definitions VALUES ('charge', 1, '{
  "format": 1,
  "name": "charge",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "charged",
      "label": "charged"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "charge",
      "kind": "step",
      "edges": [
        [
          "new",
          "charged"
        ]
      ],
      "at": "bank",
      "command": "charge",
      "timeout": 3153600000,
      "pivot": true
    },
    {
      "name": "confirm",
      "kind": "wait",
      "edges": [
        [
          "charged",
          "done"
        ]
      ],
      "into": "receipt"
    }
  ],
  "data": {
    "name": "Secret",
    "fields": {
      "card": {
        "type": "str",
        "required": true
      },
      "document": {
        "type": "str",
        "required": true
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {},
    "sensitive": [
      [
        "card"
      ]
    ]
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (1, 'abc', 1, 'd2f909b81f80274572a4fb5888ca9911', 1735689610, '{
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (2, 'Parent', 1, 'de98c8d4319e9451a15b4ad100bc86ab', 1735689610, '{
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
          },
          "details": {}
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (3, 'child', 1, 'e7b3557098e291093b932213f07f7583', 1735689610, '{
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (4, 'trip', 1, '60bdf4b4839ceaf9d979e6e65b92be3a', 1735689610, '{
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (5, 'delivery', 1, 'f424fd3868b83ed17517256c6947186f', 1735689610, '{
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
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (6, 'payout', 1, '110b983bf3ddc7c691d34965a1b14475', 1735689610, '{
  "format": 1,
  "name": "payout",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "paid",
      "label": "paid",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "pay",
      "kind": "step",
      "edges": [
        [
          "new",
          "paid"
        ]
      ],
      "at": "bank",
      "command": "pay",
      "into": "receipt",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "index": [
    "account",
    "receipt"
  ],
  "lock": "account",
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (7, 'export', 1, '4ec95a290e3575179f749bdcb7e6a389', 1735689610, '{
  "format": 1,
  "name": "export",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "export",
      "kind": "step",
      "edges": [
        [
          "new",
          "done"
        ]
      ],
      "at": "archive",
      "command": "export",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (8, 'letter', 1, 'cd52e948bdc6869567a4f1cdeadfdc0c', 1735689610, '{
  "format": 1,
  "name": "letter",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "post",
      "kind": "step",
      "edges": [
        [
          "new",
          "done"
        ]
      ],
      "at": "mail",
      "command": "post",
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (9, 'loop', 1, 'db45c2402eca3b1a4837179a2a8e3626', 1735689610, '{
  "format": 1,
  "name": "loop",
  "version": 1,
  "states": [
    {
      "name": "due",
      "label": "due",
      "initial": true
    },
    {
      "name": "billed",
      "label": "billed"
    },
    {
      "name": "resting",
      "label": "resting"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "bill",
      "kind": "step",
      "edges": [
        [
          "due",
          "billed"
        ]
      ],
      "at": "bank",
      "command": "bill",
      "compensation": {
        "name": "unbill",
        "at": "bank",
        "command": "unbill"
      }
    },
    {
      "name": "rest",
      "kind": "move",
      "edges": [
        [
          "billed",
          "resting"
        ]
      ],
      "when": "turn == LAST_TURN"
    },
    {
      "name": "settle",
      "kind": "move",
      "edges": [
        [
          "billed",
          "due"
        ]
      ],
      "when": "is final",
      "update": "next turn",
      "checkpoint": true
    },
    {
      "name": "again",
      "kind": "move",
      "edges": [
        [
          "billed",
          "due"
        ]
      ],
      "update": "next turn"
    },
    {
      "name": "quit",
      "kind": "wait",
      "edges": [
        [
          "resting",
          "done"
        ]
      ]
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (10, 'closure', 1, 'b3652f5172a3df9b743f15404882233c', 1735689610, '{
  "format": 1,
  "name": "closure",
  "version": 1,
  "states": [
    {
      "name": "open",
      "label": "open",
      "initial": true
    },
    {
      "name": "frozen",
      "label": "frozen"
    },
    {
      "name": "closed",
      "label": "closed",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "freeze",
      "kind": "step",
      "edges": [
        [
          "open",
          "frozen"
        ]
      ],
      "at": "bank",
      "command": "freeze",
      "compensation": {
        "name": "thaw",
        "at": "bank",
        "command": "thaw"
      }
    },
    {
      "name": "close",
      "kind": "subsaga",
      "edges": [
        [
          "frozen",
          "closed"
        ]
      ],
      "pivot": true,
      "child": {
        "format": 1,
        "name": "erasure",
        "version": 1,
        "states": [
          {
            "name": "new",
            "label": "new",
            "initial": true
          },
          {
            "name": "marked",
            "label": "marked"
          },
          {
            "name": "approved",
            "label": "approved"
          },
          {
            "name": "erased",
            "label": "erased",
            "final": true
          }
        ],
        "transitions": [
          {
            "name": "mark",
            "kind": "step",
            "edges": [
              [
                "new",
                "marked"
              ]
            ],
            "at": "archive",
            "command": "mark",
            "compensation": {
              "name": "unmark",
              "at": "archive",
              "command": "unmark"
            }
          },
          {
            "name": "approve",
            "kind": "wait",
            "edges": [
              [
                "marked",
                "approved"
              ]
            ]
          },
          {
            "name": "erase",
            "kind": "step",
            "edges": [
              [
                "approved",
                "erased"
              ]
            ],
            "at": "archive",
            "command": "erase",
            "timeout": 3153600000,
            "pivot": true
          }
        ],
        "data": {
          "name": "Job",
          "fields": {
            "account": {
              "type": "str",
              "required": false
            },
            "document": {
              "type": "str",
              "required": false
            },
            "turn": {
              "type": "int",
              "required": false
            },
            "checkpoint_at": {
              "type": "int | None",
              "required": false
            },
            "receipt": {
              "type": "str | None",
              "required": false
            }
          },
          "details": {}
        }
      }
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (11, 'erasure', 1, 'c8ed7bff2c11e3c10755717e1a381093', 1735689610, '{
  "format": 1,
  "name": "erasure",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "marked",
      "label": "marked"
    },
    {
      "name": "approved",
      "label": "approved"
    },
    {
      "name": "erased",
      "label": "erased",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "mark",
      "kind": "step",
      "edges": [
        [
          "new",
          "marked"
        ]
      ],
      "at": "archive",
      "command": "mark",
      "compensation": {
        "name": "unmark",
        "at": "archive",
        "command": "unmark"
      }
    },
    {
      "name": "approve",
      "kind": "wait",
      "edges": [
        [
          "marked",
          "approved"
        ]
      ]
    },
    {
      "name": "erase",
      "kind": "step",
      "edges": [
        [
          "approved",
          "erased"
        ]
      ],
      "at": "archive",
      "command": "erase",
      "timeout": 3153600000,
      "pivot": true
    }
  ],
  "data": {
    "name": "Job",
    "fields": {
      "account": {
        "type": "str",
        "required": false
      },
      "document": {
        "type": "str",
        "required": false
      },
      "turn": {
        "type": "int",
        "required": false
      },
      "checkpoint_at": {
        "type": "int | None",
        "required": false
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {}
  }
}
');
INSERT INTO sagafsm.editions OVERRIDING SYSTEM VALUE VALUES (12, 'charge', 1, 'd98bb2bf0f9fbe943c7709c3719a127b', 1735689610, '{
  "format": 1,
  "name": "charge",
  "version": 1,
  "states": [
    {
      "name": "new",
      "label": "new",
      "initial": true
    },
    {
      "name": "charged",
      "label": "charged"
    },
    {
      "name": "done",
      "label": "done",
      "final": true
    }
  ],
  "transitions": [
    {
      "name": "charge",
      "kind": "step",
      "edges": [
        [
          "new",
          "charged"
        ]
      ],
      "at": "bank",
      "command": "charge",
      "timeout": 3153600000,
      "pivot": true
    },
    {
      "name": "confirm",
      "kind": "wait",
      "edges": [
        [
          "charged",
          "done"
        ]
      ],
      "into": "receipt"
    }
  ],
  "data": {
    "name": "Secret",
    "fields": {
      "card": {
        "type": "str",
        "required": true
      },
      "document": {
        "type": "str",
        "required": true
      },
      "receipt": {
        "type": "str | None",
        "required": false
      }
    },
    "details": {},
    "sensitive": [
      [
        "card"
      ]
    ]
  }
}
');
INSERT INTO sagafsm.indexed_fields VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 'account', 'payout', 1, '"a-1"');
INSERT INTO sagafsm.indexed_fields VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 'receipt', 'payout', 1, 'null');
INSERT INTO sagafsm.indexed_fields VALUES ('0663fee8a43ead1e40658cea02a36789', 'account', 'payout', 1, '"a-1"');
INSERT INTO sagafsm.indexed_fields VALUES ('0663fee8a43ead1e40658cea02a36789', 'receipt', 'payout', 1, 'null');
INSERT INTO sagafsm.instances VALUES ('0663fee8a16bcc05f1c63dc79dd3ff5d', 'completed', 'abc', 1, 'completed', 'done', 4, 1735689600, 1735689600, NULL, NULL, '["done","completed","completed",2,1735689600.0,3,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a1eef494000452b883008c7a-2', 'parent#fan.2', 'child', 1, 'stuck', 'after_a', 8, 1735689600, 1735689600, NULL, NULL, '["after_a","unwinding","stuck",2,1735689600.0,1,false,false,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,["parent",2,1,false,null,true],null,{"step":"undo_a","reason":"no","details":{"why":"é"},"private":false},null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":1,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":1,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a2845a7e98cbcc83e4752a0c', 'in doubt', 'abc', 1, 'running', 'after_b', 4, 1735689600, 1735689600, 1735689600, NULL, '["after_b","forward","running",2,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a2def9f069e13d8bbdc91bcc', 'new', 'abc', 1, 'running', 'start', 0, 1735689600, 1735689600, 1735689600, NULL, '["start","new","running",0,0.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a1da9edefb6cbb841cfff41f', 'pending', 'abc', 1, 'running', 'after_b', 4, 1735689600, 1735689600, 0, NULL, '["after_b","forward","running",2,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a27019afa59e8685fa85b583', 'timer', 'delivery', 1, 'running', 'paid', 4, 1735689600, 1735689600, 0, NULL, '["paid","forward","running",0,1735689600.0,2,false,false,null,false,null,["no_driver",1735690200.0],null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"meal":"ramen","price":"14.50","driver":""}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a1eef494000452b883008c7a', 'parent', 'Parent', 1, 'stuck', 'fanned', 6, 1735689600, 1735689600, 0, NULL, '["fanned","unwinding","stuck",0,1735689600.0,2,false,false,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[1],"results":[]}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 'stuck', 'abc', 1, 'stuck', 'after_b', 7, 1735689600, 1735689600, 0, NULL, '["after_b","unwinding","stuck",2,1735689600.0,2,false,false,{"step":"c","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},null,null,0,null,null,null,null,null,null,0,null,null]', '{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}', '{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a2643cc340e7a3cab6127a7f', 'batch', 'trip', 1, 'stuck', 'planned', 3, 1735689600, 1735689600, 0, NULL, '["planned","unwinding","stuck",0,1735689600.0,1,true,false,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"},"private":false},null,null,0,null,1735689600.0,null,null,null,null,0,null,null]', '{"city":"x","excursions":[],"needs_car":true,"tickets":[]}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 'holder', 'payout', 1, 'running', 'new', 3, 1735689600, 1735689600, 4889289599.999609, NULL, '["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,[["a-1"],"held",0],null]', '{"account":"a-1","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a43ead1e40658cea02a36789', 'waiter', 'payout', 1, 'running', 'new', 1, 1735689600, 1735689600, NULL, NULL, '["new","forward","running",0,1735689600.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,[["a-1"],"waiting",0],null]', '{"account":"a-1","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 'checkpoint', 'loop', 1, 'running', 'resting', 7, 1735689600, 1735689600, NULL, NULL, '["resting","forward","running",4,1735689600.0,10,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,["settle",6,3,{},[],[]],null,5,null,null]', '{"account":"","document":"","turn":30,"checkpoint_at":32,"receipt":null}', '{"account":"","document":"","turn":34,"checkpoint_at":32,"receipt":null}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a47814e130c0c33e0b02acde', 'long loop', 'loop', 1, 'running', 'resting', 37, 1735689600, 1735689600, NULL, NULL, '["resting","forward","running",34,1735689600.0,70,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,[33,27]]', '{"account":"","document":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559","turn":0,"checkpoint_at":null,"receipt":null}', '{"account":"","document":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559","turn":34,"checkpoint_at":null,"receipt":null}');
INSERT INTO sagafsm.instances VALUES ('0663fee8a4d0fda77dcdef2c29617790', 'before pivot', 'closure', 1, 'running', 'frozen', 2, 1735689600, 1735689600, NULL, NULL, '["frozen","forward","running",0,1735689600.0,2,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a4d0fda77dcdef2c29617790-2', 'before pivot#close.2', 'erasure', 1, 'running', 'marked', 2, 1735689600, 1735689600, NULL, NULL, '["marked","forward","running",0,1735689600.0,1,false,false,null,false,null,null,null,false,null,null,["before pivot",2,1,true,null,false],null,null,null,null,0,null,null,null,[0,0],null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a4eb9a01d910c88568f97688', 'at pivot', 'closure', 1, 'running', 'frozen', 3, 1735689600, 1735689600, NULL, NULL, '["frozen","forward","running",0,1735689600.0,2,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 'at pivot#close.2', 'erasure', 1, 'running', 'approved', 5, 1735689600, 1735689600, 4889289599.999759, NULL, '["approved","forward","running",0,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,["at pivot",2,1,true,null,false],null,null,null,null,0,null,null,null,[1,1],null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8acea536abd92d9391693bc65', 'in line', 'letter', 1, 'running', 'new', 1, 1735689600, 1735689600, NULL, NULL, '["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8acfea11bf70182d21cba0633', 'progress', 'export', 1, 'running', 'new', 2, 1735689600, 1735689600, 1735689600, NULL, '["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]', '{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}', NULL);
INSERT INTO sagafsm.instances VALUES ('0663fee8adbfdc97406484640c890602', 'encrypted', 'charge', 1, 'running', 'new', 3, 1735689600, 1735689600, 1735689600, NULL, 'enc1:0324a147RJH+1qtRMKTzJXJ2/lOTTP9n4u+q5AmtwPjlNTRuyDAvcWlKMEpKxXUmvRHT+GFMtQ6dLR880hKmuRgthzQX5kDfr4RW2fDDQABTZlwqI3Om3ymh/yTBqPGbiBu/zcQVrw/kwtgrNOT6Y8EdlFfEx/gEK22sqXgGgiOFseA6ru84CV0DgmbmEgjc4QwT4datQtfwM+Bz+5rE43+3DLGis2bS90ZQ23E6fAQi0mNmX3WlTk6Dd4s=', 'enc1:0324a147C/dSugfIK+Qutd0OqU1hHfL9R/kGEjDZECxLFyy69XncHYFDcC7K43FpgyPMeR39UF9TxoYl649S5ubwYJHR0BY7e5GW5bYwX1R7T/JeSyJek4Q1R7ksTY5QnqOBX5CqkgmZh8g4qLFP+nxwX1kdIce7mzJ2wHLRjBojMZhYa5Zz6Fd4s1L+BR+XR1JIRN0zKlx56MeoBPt/W2XQsyso8W0wkcE/qkeMO1zxVv4cCxkFj5nWpz9gYpyQZ+K03fj6KxsmRqS1CwSJYQonVWjsIHhKFmYRevT84UwYMFGsn6ouhZw+4UCECBRwQPrXWpTx8SHPWRIRIOl4nqYqRY//IZHSBOmtTxJ04SdVBC0WEbd4yTD+e1EopC/SW2t8C3XGcyPNyTluh9FLpbG1b9eJuL2l8ARpqs/d8DlS7wC5W3P5Sa8a+iqBGVYmPvf2jHGgWiILVN+gC9UzcYySUFCYxdt3mnxMnS+u7L8YjMKYqDpIEZCgoMQ5CyizTq70KIsUoyzYkHzFpG1CX2N9z6SOk+8KTSaYVLcUVEYTxTBMmLrQCqNl6M4PnIeZdY52GPSPPbMETp4t7EHTcIKT1yGqQQEUO0kC8IzJ7SHu6C4QW8qMLLIjaxwhaT2WBsaVjYkin4w2MysNlDturDPYAm6I0uwN6+dcT24UyS8OUFQ1B6+kn7U3tdDaUK6M+882/fhcdz+4Fm+qbJ+v8dd7hXD4w/PHS6Zm6AyJOUkp4hwr0LZ6FkOVHASwiCRDk7aZ75jHl0WmuVECZGkwB7K4wAHyB029Xii44QXDqUosYNW/ADxrGv/ca+1fBOpNvHPxejjE18DAf0kCTbKXZ5vknbMLnVT0PtB1cS76m0QROLr+UysRR2sGsx+s3luT6/syIbP3G460ne0rLWj6WRvRzSPBHk2rYPd1l0KuG4WP+jCJs+8GuTY8bQ+5gOVr3ujI4L9wju8M8wTusBsoPtXEgAJdyT8g47EaV+czNZ6VZFOlvxbIZgSKxO45iTnXl9ouUfHp8k2kVxZLBT9bzBlLdrluKkpIDDnhp78KxW88viahU0lyNCIFf7DpENuEptH1rt0fL+8F4y2whbnbsY4tDJEMyV85UMILmqf+u/YlXNBejKWWySHxRmrrxhG4medIAhSS+7AkwSLmws0f8IoI99/HArkD7kl4oyJbvmKiBNItphc7faDeCS9O4XO1j+7Tw5smxg538QmA/2KMWvuTImBILN9+GJ/uTh0qpDPd0MhyCyhdQVVBrONjBvGl/2r6hVphZkF+aExVZk6WwPqFUKv+pSnq7wFfhULAlIsNh30kcINqivy3FBqljdHELFxtmchNZRlmIozRasvOoaNNxwMWojm/XNdVvor/HYLJ7xaOeP7ThiFS2XQ1bCmQTKLlWpJMt869kOLBFxb86rLa5VKvFQumZT4EdM4qDJTtvQUT/F82BKUMYEJeaK3kBtjane3QWsciGdlpXt7knghYO/Mqnvdi39bu3nHmX7jOi4ocAS7Nnc9uF3piME2p82muFhHminp11oCcRFnTnY42II40qoe9E390jm+lGYR61DdJySW4bb/wmNZNe6ioLDE33gEfRyAVNg1GxQ7SAfAgitDPuu6b7N7D0wPEopjeb6rhIwgqHnlUOorpnVRdVahfLQuaWW2lL9HgqWKDiECF7lgsHU6F6GfniAowenU5DOK6juPEAiCZiAyJ/uhpnlHj8bBf9CRpauwQmXlk3aksmDNJpdWV8lq8yAhbqqjPmDKuIenM6Ytzqzo8r4Q7co8gChXE6As2BVrQ2twUwwe8ZRr5OgtsPgvPzgrxnTZ77F+OIHcJ5zCFp+YFCTchd1nwgRGqDG6ZaemV7hAh14MBAM7f3J1Mh8EwNFjuIzZVtgIRmQ7AX1ImZwoYlNKA1sNxD26JMZlXs8pWMA22PEIrSd1dKbl2zaUDVRr4BN4laALe91nWA5q9DrQrk6bteUBljGP1xLEe/9KDupPJybbntNArfXd92Fa579Uk1W1BKnsgSkb+xUthBvw1YI+LmzUML5rXz6iOnubRA8jEXdmNurOd2EgoO7KzWtyHQuE8dquqQaN/7qPCibBjmfZeLD25uYK8AocYxShQkuKiWBbBLJPsKYdEOfoDC0hiXUslAEgFsQnZICjli75whVY+z15MR8SjExnR0GhnG74UGDdcMLidFsIA2pt/tSOnZ1VAjoTlWwsZJqt0gnVO5yYslB+BNeimb8Zm6ThqQMwRH0snC3XmJOvoroEGoTC8zXzNgTjjaqLmMxGxHDkRW/KjGRDVvIAQIeYVptO+5/J8Uq4iuEx7VmiUT5WtvA+9dYnXFFZU8JfioPP/AK9JwNowW52HjhbFyRb/QAtv/kCw9Fv55AYK76HlFj1YBzGBATgPOZaA8x3un8W8M9MpKwwL1aj+r0ooHeU+EeSayaD6+goWvHGOGOPHYz2+ClkABAOqgxNM+gUEBOCoxV58CuX7l8U/nNUo1loMCINzyftDk2Ua2d0UzAOHOGdRDGOKbhHV/78OEwdfNkFY9GjnpNyQA7XoemYVt9Y/BXBj/bGVkBT2LJN1JSnXnCIiiKgoJv6OzwTOf4TtUkxFkwe1E1SP2rC5h2FP8I9nSujdThcgmNBTvdByCV1caBNq49YErBVn1SVutrMkbLGwO9f/YTpMpAEb6DzbNGYftKauYrcFMvbRxljnBGd3jU0LqULg0W40//mhzDmO7R4mUd33GhmzJWGlwXDa6ySd8vjtl2dvhHvcLwuECuYI3xqwkgifGFuRjmeoLtuPHlRQS0rgbEmfADM38Hz+XtbCuQxI1OCDQnRd1FNgvdUm/TOILdhRt7oOe1of2dxdNTZ9JIh6AD5KNwP9ckyLnVahNYXSWqLC66ql2Hvdle66uLQqIvhg/onFfetsnPTv0A==', NULL);
INSERT INTO sagafsm.journal VALUES ('0663fee8a16bcc05f1c63dc79dd3ff5d', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a16bcc05f1c63dc79dd3ff5d', 2, '[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a16bcc05f1c63dc79dd3ff5d', 3, '[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a16bcc05f1c63dc79dd3ff5d', 4, '[[[1735689600.0,"succeeded","after_b","c",3,1,null,null,null,false],[1735689600.0,"moved","done","c",0,0,null,null,null,false],[1735689600.0,"completed","done",null,0,0,null,null,null,false]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 2, '[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 3, '[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 4, '[[[1735689600.0,"rejected","after_b","c",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","after_b","c",0,0,"no",null,null,false],[1735689600.0,"sent","after_b","undo_b",-2,1,null,null,null,false]],[[3,"c",2,2,"failed",1,1,[],null,false,null,{"step":"c","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,{"step":"c","reason":"no","details":{"why":"é"},"private":false},true,null],[1,"b","after_a",0,2,1,null,true,null]],["{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 5, '[[[1735689600.0,"doubt","after_b","undo_b",-2,1,"error","OSError: down",null,false]],[[-2,"b",1,3,"backoff",1,1,[],null,true,1735689600.0,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 6, '[[[1735689600.0,"sent","after_b","undo_b",-2,2,null,null,null,false]],[[-2,"b",1,3,"sent",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1ac7fbd55d3cd96ad5366e1', 7, '[[[1735689600.0,"doubt","after_b","undo_b",-2,2,"error","OSError: down",null,false],[1735689600.0,"gave_up","after_b","undo_b",-2,2,"error",null,null,false],[1735689600.0,"stuck","after_b","undo_b",0,0,"error","OSError: down",null,false]],[[-2,"b",1,3,"blocked",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1da9edefb6cbb841cfff41f', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1da9edefb6cbb841cfff41f', 2, '[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1da9edefb6cbb841cfff41f', 3, '[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1da9edefb6cbb841cfff41f', 4, '[[[1735689600.0,"pending","after_b","c",3,1,null,null,null,false]],[[3,"c",2,2,"pending",1,1,[],null,false,4889289599.99985,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","begin",1,1,null,null,null,false]],[[1,"begin",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"begin","start",0,1,1,null,false,null]],[],[],[["begin","begin","step","p",null,false,false,["p","undo_begin"],"undo_begin"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 2, '[[[1735689600.0,"succeeded","start","begin",1,1,null,null,null,false],[1735689600.0,"moved","begun","begin",0,0,null,null,null,false],[1735689600.0,"sent","begun","fan",2,1,null,null,null,false]],[[1,"begin",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"fan",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"fan","begun",0,2,1,null,false,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":null,\"items\":[],\"results\":[]}"],[],[["fan","fan","subsaga","child",null,true,false,["",""],null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 2, '[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 3, '[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 4, '[[[1735689600.0,"succeeded","after_b","c",3,1,null,null,null,false],[1735689600.0,"moved","done","c",0,0,null,null,null,false],[1735689600.0,"completed","done",null,0,0,null,null,null,false]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 3, '[[[1735689600.0,"succeeded","begun","fan",2,1,null,null,null,false],[1735689600.0,"moved","fanned","fan",0,0,null,null,null,false],[1735689600.0,"sent","fanned","finish",3,1,null,null,null,false]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"finish",2,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"finish","fanned",0,3,1,null,false,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["finish","finish","step","p",null,false,true,null,null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 4, '[[[1735689600.0,"rejected","fanned","finish",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","fanned","finish",0,0,"no",null,null,false],[1735689600.0,"sent","fanned","fan",-2,1,null,null,null,false]],[[3,"finish",2,0,"failed",1,1,[],null,false,null,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"fan",1,null,"pending",1,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[2,"finish","fanned",0,3,1,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},true,null],[1,"fan","begun",0,2,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 5, '[[[1735689600.0,"cancel","done",null,0,0,null,null,"parent",false],[1735689600.0,"unwinding","done","finish",0,0,"no",null,null,false],[1735689600.0,"sent","done","undo_c",-3,1,null,null,null,false]],[[-3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 6, '[[[1735689600.0,"succeeded","done","undo_c",-3,1,null,null,null,false],[1735689600.0,"moved_back","after_b","c",0,0,null,null,null,false],[1735689600.0,"sent","after_b","undo_b",-2,1,null,null,null,false]],[[-3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,true,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 5, '[[],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 7, '[[[1735689600.0,"succeeded","after_b","undo_b",-2,1,null,null,null,false],[1735689600.0,"moved_back","after_a","b",0,0,null,null,null,false],[1735689600.0,"sent","after_a","undo_a",-1,1,null,null,null,false]],[[-2,"b",1,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a-2', 8, '[[[1735689600.0,"rejected","after_a","undo_a",-1,1,"no",{"why":"é"},null,false],[1735689600.0,"stuck","after_a","undo_a",0,0,"no",{"why":"é"},null,false]],[[-1,"a",0,0,"blocked",1,1,[],null,false,null,{"step":"undo_a","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a1eef494000452b883008c7a', 6, '[[[1735689600.0,"stuck","fanned","fan",0,0,"child_stuck","parent#fan.2",null,false]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 2, '[[[1735689600.0,"started","due",null,0,0,null,null,null,false],[1735689600.0,"sent","due","bill",1,1,null,null,null,false]],[[1,"bill",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"bill","due",0,1,1,null,false,null]],[],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2643cc340e7a3cab6127a7f', 1, '[[[1735689600.0,"started","planned",null,0,0,null,null,null,false],[1735689600.0,"sent","planned","book_flight",1,1,null,null,null,false],[1735689600.0,"sent","planned","book_hotel",2,1,null,null,null,false],[1735689600.0,"sent","planned","book_car",3,1,null,null,null,false]],[[1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"book_car",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"book_everything","planned",0,1,3,null,false,null]],[],[],[["book_flight","book_everything","step","flights",null,false,false,["flights","cancel_flight"],"cancel_flight"],["book_hotel","book_everything","step","hotels",null,false,false,["hotels","cancel_hotel"],"cancel_hotel"],["book_car","book_everything","step","cars",null,false,false,["cars","cancel_car"],"cancel_car"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2643cc340e7a3cab6127a7f', 2, '[[[1735689600.0,"succeeded","planned","book_flight",1,1,null,null,null,false],[1735689600.0,"succeeded","planned","book_hotel",2,1,null,null,null,false],[1735689600.0,"rejected","planned","book_car",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","planned","book_car",0,0,"no",null,null,false],[1735689600.0,"sent","planned","cancel_hotel",-2,1,null,null,null,false],[1735689600.0,"sent","planned","cancel_flight",-1,1,null,null,null,false]],[[1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"book_hotel",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"book_car",0,0,"failed",1,1,[],null,false,null,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"book_everything","planned",0,1,3,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},true,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2643cc340e7a3cab6127a7f', 3, '[[[1735689600.0,"rejected","planned","cancel_hotel",-2,1,"no",{"why":"é"},null,false],[1735689600.0,"stuck","planned","cancel_hotel",0,0,"no",{"why":"é"},null,false],[1735689600.0,"succeeded","planned","cancel_flight",-1,1,null,null,null,false]],[[-2,"book_hotel",0,0,"blocked",1,1,[],null,false,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a27019afa59e8685fa85b583', 1, '[[],[],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a27019afa59e8685fa85b583', 2, '[[[1735689600.0,"started","ordered",null,0,0,null,null,null,false],[1735689600.0,"sent","ordered","accept_order",1,1,null,null,null,false]],[[1,"accept_order",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"accept_order","ordered",0,1,1,null,false,null]],[],[],[["accept_order","accept_order","step","restaurant",null,false,false,["restaurant","withdraw_order"],"withdraw_order"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a27019afa59e8685fa85b583', 3, '[[[1735689600.0,"succeeded","ordered","accept_order",1,1,null,null,null,false],[1735689600.0,"moved","accepted","accept_order",0,0,null,null,null,false],[1735689600.0,"sent","accepted","take_payment",2,1,null,null,null,false]],[[1,"accept_order",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"take_payment",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"take_payment","accepted",0,2,1,null,false,null]],[],[],[["take_payment","take_payment","step","payments",null,false,false,["payments","refund_payment"],"refund_payment"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a27019afa59e8685fa85b583', 4, '[[[1735689600.0,"succeeded","accepted","take_payment",2,1,null,null,null,false],[1735689600.0,"moved","paid","take_payment",0,0,null,null,null,false]],[[2,"take_payment",1,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2845a7e98cbcc83e4752a0c', 1, '[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2845a7e98cbcc83e4752a0c', 2, '[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2845a7e98cbcc83e4752a0c', 3, '[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a2845a7e98cbcc83e4752a0c', 4, '[[[1735689600.0,"doubt","after_b","c",3,1,"shutdown",null,null,false]],[[3,"c",2,2,"queued",1,0,[],null,true,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 2, '[[[1735689600.0,"locked","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","pay",1,1,null,null,null,false]],[[1,"pay",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"pay","new",0,1,1,null,false,null]],[],[],[["pay","pay","step","bank","receipt",false,true,null,null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a3ce11fdda1a5881b7d788d4', 3, '[[[1735689600.0,"pending","new","pay",1,1,null,null,null,false]],[[1,"pay",0,0,"pending",1,1,[],null,false,4889289599.999609,null,0,null,null,1735689600.0,0,0,null,0,false,null,{"payout-1":1}]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a43ead1e40658cea02a36789', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 1, '[[],[],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 3, '[[[1735689600.0,"succeeded","due","bill",1,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",2,1,null,null,null,false]],[[1,"bill",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"bill",2,1,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"again","billed",0,2,0,null,false,null],[2,"bill","due",1,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":31,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 4, '[[[1735689600.0,"succeeded","due","bill",2,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",3,1,null,null,null,false]],[[2,"bill",2,1,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"bill",4,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[3,"again","billed",1,3,0,null,false,null],[4,"bill","due",2,3,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":32,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 5, '[[[1735689600.0,"succeeded","due","bill",3,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","settle",0,0,"checkpoint",null,null,false],[1735689600.0,"sent","due","bill",4,1,null,null,null,false]],[[3,"bill",4,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[5,"settle","billed",2,4,0,null,false,null],[6,"bill","due",3,4,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":33,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],[[[[6,"bill","due",3,4,1,null,false,null]],[[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],{"3":"{\"account\":\"\",\"document\":\"\",\"turn\":33,\"checkpoint_at\":32,\"receipt\":null}"}],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],{"bill":0,"again":0,"settle":0},7,4,4,0],null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 6, '[[[1735689600.0,"succeeded","due","bill",4,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",5,1,null,null,null,false]],[[4,"bill",6,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[5,"bill",8,4,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[7,"again","billed",3,5,0,null,false,null],[8,"bill","due",4,5,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":34,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a44fe51bc25ce46ce308e30e', 7, '[[[1735689600.0,"succeeded","due","bill",5,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","resting","rest",0,0,null,null,null,false]],[[5,"bill",8,4,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[9,"rest","billed",4,6,0,null,false,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 1, '[[],[],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 2, '[[[1735689600.0,"started","due",null,0,0,null,null,null,false],[1735689600.0,"sent","due","bill",1,1,null,null,null,false]],[[1,"bill",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"bill","due",0,1,1,null,false,null]],[],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 3, '[[[1735689600.0,"succeeded","due","bill",1,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",2,1,null,null,null,false]],[[1,"bill",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"bill",2,1,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"again","billed",0,2,0,null,false,null],[2,"bill","due",1,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559\",\"turn\":1,\"checkpoint_at\":null,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 4, '[[[1735689600.0,"succeeded","due","bill",2,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",3,1,null,null,null,false]],[[2,"bill",2,1,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"bill",4,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[3,"again","billed",1,3,0,null,false,null],[4,"bill","due",2,3,1,null,false,null]],[[1,[[0,2164],"2,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 5, '[[[1735689600.0,"succeeded","due","bill",3,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",4,1,null,null,null,false]],[[3,"bill",4,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[5,"again","billed",2,4,0,null,false,null],[6,"bill","due",3,4,1,null,false,null]],[[1,[[0,2164],"3,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 6, '[[[1735689600.0,"succeeded","due","bill",4,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",5,1,null,null,null,false]],[[4,"bill",6,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[5,"bill",8,4,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[7,"again","billed",3,5,0,null,false,null],[8,"bill","due",4,5,1,null,false,null]],[[1,[[0,2164],"4,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 7, '[[[1735689600.0,"succeeded","due","bill",5,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",6,1,null,null,null,false]],[[5,"bill",8,4,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[6,"bill",10,5,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[9,"again","billed",4,6,0,null,false,null],[10,"bill","due",5,6,1,null,false,null]],[[1,[[0,2164],"5,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 8, '[[[1735689600.0,"succeeded","due","bill",6,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",7,1,null,null,null,false]],[[6,"bill",10,5,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[7,"bill",12,6,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[11,"again","billed",5,7,0,null,false,null],[12,"bill","due",6,7,1,null,false,null]],[[1,[[0,2164],"6,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 9, '[[[1735689600.0,"succeeded","due","bill",7,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",8,1,null,null,null,false]],[[7,"bill",12,6,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[8,"bill",14,7,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[13,"again","billed",6,8,0,null,false,null],[14,"bill","due",7,8,1,null,false,null]],[[1,[[0,2164],"7,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 10, '[[[1735689600.0,"succeeded","due","bill",8,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",9,1,null,null,null,false]],[[8,"bill",14,7,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[9,"bill",16,8,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[15,"again","billed",7,9,0,null,false,null],[16,"bill","due",8,9,1,null,false,null]],[[1,[[0,2164],"8,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 11, '[[[1735689600.0,"succeeded","due","bill",9,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",10,1,null,null,null,false]],[[9,"bill",16,8,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[10,"bill",18,9,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[17,"again","billed",8,10,0,null,false,null],[18,"bill","due",9,10,1,null,false,null]],[[1,[[0,2164],"9,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 12, '[[[1735689600.0,"succeeded","due","bill",10,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",11,1,null,null,null,false]],[[10,"bill",18,9,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[11,"bill",20,10,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[19,"again","billed",9,11,0,null,false,null],[20,"bill","due",10,11,1,null,false,null]],[[1,[[0,2165],"0,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 13, '[[[1735689600.0,"succeeded","due","bill",11,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",12,1,null,null,null,false]],[[11,"bill",20,10,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[12,"bill",22,11,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[21,"again","billed",10,12,0,null,false,null],[22,"bill","due",11,12,1,null,false,null]],[[1,[[0,2165],"1,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 14, '[[[1735689600.0,"succeeded","due","bill",12,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",13,1,null,null,null,false]],[[12,"bill",22,11,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[13,"bill",24,12,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[23,"again","billed",11,13,0,null,false,null],[24,"bill","due",12,13,1,null,false,null]],[[1,[[0,2165],"2,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 15, '[[[1735689600.0,"succeeded","due","bill",13,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",14,1,null,null,null,false]],[[13,"bill",24,12,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[14,"bill",26,13,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[25,"again","billed",12,14,0,null,false,null],[26,"bill","due",13,14,1,null,false,null]],[[1,[[0,2165],"3,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 16, '[[[1735689600.0,"succeeded","due","bill",14,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",15,1,null,null,null,false]],[[14,"bill",26,13,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[15,"bill",28,14,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[27,"again","billed",13,15,0,null,false,null],[28,"bill","due",14,15,1,null,false,null]],[[1,[[0,2165],"4,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 17, '[[[1735689600.0,"succeeded","due","bill",15,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",16,1,null,null,null,false]],[[15,"bill",28,14,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[16,"bill",30,15,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[29,"again","billed",14,16,0,null,false,null],[30,"bill","due",15,16,1,null,false,null]],[[1,[[0,2165],"5,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 18, '[[[1735689600.0,"succeeded","due","bill",16,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",17,1,null,null,null,false]],[[16,"bill",30,15,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[17,"bill",32,16,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[31,"again","billed",15,17,0,null,false,null],[32,"bill","due",16,17,1,null,false,null]],[[1,[[0,2165],"6,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 19, '[[[1735689600.0,"succeeded","due","bill",17,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",18,1,null,null,null,false]],[[17,"bill",32,16,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[18,"bill",34,17,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[33,"again","billed",16,18,0,null,false,null],[34,"bill","due",17,18,1,null,false,null]],[[1,[[0,2165],"7,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 20, '[[[1735689600.0,"succeeded","due","bill",18,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",19,1,null,null,null,false]],[[18,"bill",34,17,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[19,"bill",36,18,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[35,"again","billed",17,19,0,null,false,null],[36,"bill","due",18,19,1,null,false,null]],[[1,[[0,2165],"8,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 21, '[[[1735689600.0,"succeeded","due","bill",19,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",20,1,null,null,null,false]],[[19,"bill",36,18,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[20,"bill",38,19,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[37,"again","billed",18,20,0,null,false,null],[38,"bill","due",19,20,1,null,false,null]],[[1,[[0,2165],"9,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 22, '[[[1735689600.0,"succeeded","due","bill",20,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",21,1,null,null,null,false]],[[20,"bill",38,19,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[21,"bill",40,20,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[39,"again","billed",19,21,0,null,false,null],[40,"bill","due",20,21,1,null,false,null]],[[1,[[0,2164],"20,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 23, '[[[1735689600.0,"succeeded","due","bill",21,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",22,1,null,null,null,false]],[[21,"bill",40,20,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[22,"bill",42,21,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[41,"again","billed",20,22,0,null,false,null],[42,"bill","due",21,22,1,null,false,null]],[[1,[[0,2164],"21,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 24, '[[[1735689600.0,"succeeded","due","bill",22,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",23,1,null,null,null,false]],[[22,"bill",42,21,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[23,"bill",44,22,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[43,"again","billed",21,23,0,null,false,null],[44,"bill","due",22,23,1,null,false,null]],[[1,[[0,2164],"22,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 25, '[[[1735689600.0,"succeeded","due","bill",23,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",24,1,null,null,null,false]],[[23,"bill",44,22,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[24,"bill",46,23,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[45,"again","billed",22,24,0,null,false,null],[46,"bill","due",23,24,1,null,false,null]],[[1,[[0,2164],"23,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 26, '[[[1735689600.0,"succeeded","due","bill",24,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",25,1,null,null,null,false]],[[24,"bill",46,23,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[25,"bill",48,24,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[47,"again","billed",23,25,0,null,false,null],[48,"bill","due",24,25,1,null,false,null]],[[1,[[0,2164],"24,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 27, '[[[1735689600.0,"succeeded","due","bill",25,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",26,1,null,null,null,false]],[[25,"bill",48,24,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[26,"bill",50,25,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[49,"again","billed",24,26,0,null,false,null],[50,"bill","due",25,26,1,null,false,null]],[[1,[[0,2164],"25,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 28, '[[[1735689600.0,"succeeded","due","bill",26,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",27,1,null,null,null,false]],[[26,"bill",50,25,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[27,"bill",52,26,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[51,"again","billed",25,27,0,null,false,null],[52,"bill","due",26,27,1,null,false,null]],[[1,[[0,2164],"26,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 29, '[[[1735689600.0,"succeeded","due","bill",27,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",28,1,null,null,null,false]],[[27,"bill",52,26,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[28,"bill",54,27,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[53,"again","billed",26,28,0,null,false,null],[54,"bill","due",27,28,1,null,false,null]],[[1,[[0,2164],"27,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 30, '[[[1735689600.0,"succeeded","due","bill",28,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",29,1,null,null,null,false]],[[28,"bill",54,27,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[29,"bill",56,28,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[55,"again","billed",27,29,0,null,false,null],[56,"bill","due",28,29,1,null,false,null]],[[1,[[0,2164],"28,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 31, '[[[1735689600.0,"succeeded","due","bill",29,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",30,1,null,null,null,false]],[[29,"bill",56,28,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[30,"bill",58,29,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[57,"again","billed",28,30,0,null,false,null],[58,"bill","due",29,30,1,null,false,null]],[[1,[[0,2164],"29,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 32, '[[[1735689600.0,"succeeded","due","bill",30,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",31,1,null,null,null,false]],[[30,"bill",58,29,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[31,"bill",60,30,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[59,"again","billed",29,31,0,null,false,null],[60,"bill","due",30,31,1,null,false,null]],[[1,[[0,2164],"30,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 33, '[[[1735689600.0,"succeeded","due","bill",31,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",32,1,null,null,null,false]],[[31,"bill",60,30,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[32,"bill",62,31,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[61,"again","billed",30,32,0,null,false,null],[62,"bill","due",31,32,1,null,false,null]],[[1,[[0,2164],"31,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,[[[[53,"again","billed",26,28,0,null,false,null],[54,"bill","due",27,28,1,null,false,null],[55,"again","billed",27,29,0,null,false,null],[56,"bill","due",28,29,1,null,false,null],[57,"again","billed",28,30,0,null,false,null],[58,"bill","due",29,30,1,null,false,null],[59,"again","billed",29,31,0,null,false,null],[60,"bill","due",30,31,1,null,false,null],[61,"again","billed",30,32,0,null,false,null],[62,"bill","due",31,32,1,null,false,null]],[[28,"bill",54,27,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[29,"bill",56,28,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[30,"bill",58,29,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[31,"bill",60,30,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[32,"bill",62,31,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],{"1":"{\"account\":\"\",\"document\":\"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559\",\"turn\":1,\"checkpoint_at\":null,\"receipt\":null}","27":[1,[[0,2164],"27,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"28":[1,[[0,2164],"28,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"29":[1,[[0,2164],"29,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"30":[1,[[0,2164],"30,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"31":[1,[[0,2164],"31,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"26":[1,[[0,2164],"26,\"checkpoint_at\":null,\"receipt",[2195,2202]]]}],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],{"bill":0,"again":0},63,32,32,0]]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 34, '[[[1735689600.0,"succeeded","due","bill",32,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",33,1,null,null,null,false]],[[32,"bill",62,31,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[33,"bill",64,32,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[63,"again","billed",31,33,0,null,false,null],[64,"bill","due",32,33,1,null,false,null]],[[1,[[0,2164],"32,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 35, '[[[1735689600.0,"succeeded","due","bill",33,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",34,1,null,null,null,false]],[[33,"bill",64,32,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[34,"bill",66,33,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[65,"again","billed",32,34,0,null,false,null],[66,"bill","due",33,34,1,null,false,null]],[[1,[[0,2164],"33,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 36, '[[[1735689600.0,"succeeded","due","bill",34,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",35,1,null,null,null,false]],[[34,"bill",66,33,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[35,"bill",68,34,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[67,"again","billed",33,35,0,null,false,null],[68,"bill","due",34,35,1,null,false,null]],[[1,[[0,2164],"34,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a47814e130c0c33e0b02acde', 37, '[[[1735689600.0,"succeeded","due","bill",35,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","resting","rest",0,0,null,null,null,false]],[[35,"bill",68,34,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[69,"rest","billed",34,36,0,null,false,null]],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4d0fda77dcdef2c29617790', 1, '[[[1735689600.0,"started","open",null,0,0,null,null,null,false],[1735689600.0,"sent","open","freeze",1,1,null,null,null,false]],[[1,"freeze",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"freeze","open",0,1,1,null,false,null]],[],[],[["freeze","freeze","step","bank",null,false,false,["bank","thaw"],"thaw"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4d0fda77dcdef2c29617790-2', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","mark",1,1,null,null,null,false]],[[1,"mark",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"mark","new",0,1,1,null,false,null]],[],[],[["mark","mark","step","archive",null,false,false,["archive","unmark"],"unmark"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4d0fda77dcdef2c29617790-2', 2, '[[[1735689600.0,"succeeded","new","mark",1,1,null,null,null,false],[1735689600.0,"moved","marked","mark",0,0,null,null,null,false]],[[1,"mark",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688', 1, '[[[1735689600.0,"started","open",null,0,0,null,null,null,false],[1735689600.0,"sent","open","freeze",1,1,null,null,null,false]],[[1,"freeze",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"freeze","open",0,1,1,null,false,null]],[],[],[["freeze","freeze","step","bank",null,false,false,["bank","thaw"],"thaw"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","mark",1,1,null,null,null,false]],[[1,"mark",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"mark","new",0,1,1,null,false,null]],[],[],[["mark","mark","step","archive",null,false,false,["archive","unmark"],"unmark"]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 2, '[[[1735689600.0,"succeeded","new","mark",1,1,null,null,null,false],[1735689600.0,"moved","marked","mark",0,0,null,null,null,false]],[[1,"mark",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8acfea11bf70182d21cba0633', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","export",1,1,null,null,null,false]],[[1,"export",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"export","new",0,1,1,null,false,null]],[],[],[["export","export","step","archive",null,false,true,null,null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8acfea11bf70182d21cba0633', 2, '[[[1735689600.0,"doubt","new","export",1,1,"shutdown",null,null,false]],[[1,"export",0,0,"queued",1,0,[],null,true,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4d0fda77dcdef2c29617790', 2, '[[[1735689600.0,"succeeded","open","freeze",1,1,null,null,null,false],[1735689600.0,"moved","frozen","freeze",0,0,null,null,null,false],[1735689600.0,"sent","frozen","close",2,1,null,null,null,false]],[[1,"freeze",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[0,0],null]],[[1,"close","frozen",0,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":0,\"checkpoint_at\":null,\"receipt\":null}"],[],[["close","close","subsaga","erasure",null,false,true,["",""],null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688', 2, '[[[1735689600.0,"succeeded","open","freeze",1,1,null,null,null,false],[1735689600.0,"moved","frozen","freeze",0,0,null,null,null,false],[1735689600.0,"sent","frozen","close",2,1,null,null,null,false]],[[1,"freeze",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[0,0],null]],[[1,"close","frozen",0,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":0,\"checkpoint_at\":null,\"receipt\":null}"],[],[["close","close","subsaga","erasure",null,false,true,["",""],null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 3, '[[[1735689600.0,"signal","marked","approve",0,0,null,null,null,false],[1735689600.0,"moved","approved","approve",0,0,null,null,null,false],[1735689600.0,"at_pivot","approved","erase",0,0,null,null,null,false]],[[2,"erase",2,0,"queued",0,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[1,"approve","marked",0,2,0,null,false,null],[2,"erase","approved",0,2,1,null,false,null]],["null"],[[1,"approve",1,1735689600.0,1738281600.0,1,true]],[["erase","erase","step","archive",null,false,true,null,null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688', 3, '[[],[[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[1,1],null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 4, '[[[1735689600.0,"sent","approved","erase",2,1,null,null,null,false]],[[2,"erase",2,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8a4eb9a01d910c88568f97688-2', 5, '[[[1735689600.0,"pending","approved","erase",2,1,null,null,null,false]],[[2,"erase",2,0,"pending",1,1,[],null,false,4889289599.999759,null,0,null,null,1735689600.0,0,0,null,0,false,null,{"erasure-1":1}]],[],[],[],[],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8acea536abd92d9391693bc65', 1, '[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[[1,"post",0,0,"queued",0,0,[],null,false,null,null,0,null,null,null,0,0,1735689600.0,0,false,null,null]],[[0,"post","new",0,1,1,null,false,null]],[],[],[["post","post","step","mail",null,false,true,null,null]],[],null,null]');
INSERT INTO sagafsm.journal VALUES ('0663fee8adbfdc97406484640c890602', 1, 'enc1:0324a147dBZS5wbX/H93iuhWCN7GL2nIi5tBkIdXFAKFPgB4NIhrjp6i788ZC8aV+lPZywyK');
INSERT INTO sagafsm.journal VALUES ('0663fee8adbfdc97406484640c890602', 2, 'enc1:0324a1471Ij5uxXMUkgJIzjgjRf/0sjCCpWGjlYg/EuSM/Xh70YooASLm4VN82jW97tMsVdkoSgeYUMWevs85TscSwW4Ri0mUEUHiODhQWNXg9aoux84QE6nKprjWoWjnG89gFM7yRDHSQrW79NoPZMrHPln7UP8BMWED2dPdqjThi2SO+oZqkUkWdHfe5bQdArLrU4ZyBoiDnKBjZnZ0jfTH6LPOYFqLEdkWzW1sojitXk4RVZiwKtbsBMZCt0aFfR+9XCP0DgcMM0D9YyDEnmmTeMsQQrULmCG4uHV7JEczF0Bo9tSijGGwIPE7++nT/1t8VP2l0hoqN9JNW89TU59dtHM52fHi/O0OoiGgbheJ1Zl8bdmYMBdz1IuOqQFnTAiGQLYBPxAJ5I1QCvgVJn/1niA0u/H4G4UsZZdqatAqFYifrb4rlx+PX/Y7F634sknIKyLV9rqgToxAJYpMNYojErB+pZ0m4qMIWgMOcSwNkrRKGxItOd/');
INSERT INTO sagafsm.journal VALUES ('0663fee8adbfdc97406484640c890602', 3, 'enc1:0324a147sCTtdloHzY9E635NDTWN7KdNMlc/B2KiA5ZdFnE2o8L2qMuwMm6YfPjMVqOiYJ1tfsL21mbZpSQB5+B89/8CsdBR+ncv/Ora4SX1dsehP5ju1ANnwPsBpg+4d8XhaXl7EPZgic4lAy7d4LGGDPkkhOELX5Y7mnkBIl+mIG2KC7oL93+I3Ov6BlT0x7wCCkvZtRN75iXcZzNKT5gPcaC80rowTJeuw59Rjp13eqI507hPgOZI7m8i2ix6D6QurptokQIRlYVEkyXRSFpfbUkDmjMasYqq+NA/I9S4NA==');
INSERT INTO sagafsm.lines VALUES ('0663fee8acea536abd92d9391693bc65', 'letter', 1, 'mail', 'step', 1735689600);
INSERT INTO sagafsm.lock_holders VALUES ('a-1', 1);
INSERT INTO sagafsm.lock_tickets OVERRIDING SYSTEM VALUE VALUES (1, '0663fee8a3ce11fdda1a5881b7d788d4', 1735689600, 'granted', '{"kind":"granted","uid":"0663fee8a3ce11fdda1a5881b7d788d4","repeats":0}');
INSERT INTO sagafsm.lock_tickets OVERRIDING SYSTEM VALUE VALUES (2, '0663fee8a43ead1e40658cea02a36789', 1735689600, 'granted', '{"kind":"granted","uid":"0663fee8a43ead1e40658cea02a36789","repeats":0}');
INSERT INTO sagafsm.locks VALUES ('a-1', 1, '0663fee8a3ce11fdda1a5881b7d788d4');
INSERT INTO sagafsm.locks VALUES ('a-1', 2, '0663fee8a43ead1e40658cea02a36789');
INSERT INTO sagafsm.meta VALUES (2, '3d9308da0dc84c5c9314832cc34cf759');
INSERT INTO sagafsm.pauses VALUES ('mail', 1735689600, 'on-call');
INSERT INTO sagafsm.progress VALUES ('0663fee8acfea11bf70182d21cba0633', '0663fee8acfea11bf70182d21cba0633.1', 1, 1735689600, '{"page":3}');
INSERT INTO sagafsm.progress VALUES ('0663fee8adbfdc97406484640c890602', '0663fee8adbfdc97406484640c890602.1', 1, 1735689600, 'enc1:0324a147bi1Nz4oh4vYwu/B/cyK/uGmyNtQqSLNgLFo=');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (5, 'batch', 'retry', 1735689600, 1735689600, NULL, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (8, 'pending', 'reply', 1735689600, 1735689600, NULL, NULL, true, 'pending', NULL, '{"kind":"reply","call":"c","attempt":null,"outcome":{"kind":"succeeded"}}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (9, 'timer', 'signal', 1735689600, 1738281600, NULL, NULL, true, 'pending', NULL, '{"kind":"signal","name":"driver_found","payload":"\"d-7\"","ttl":2592000.0}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (7, 'stuck', 'retry', 1735689600, 1735689600, NULL, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (6, 'parent', 'retry', 1735689600, 1735689600, NULL, NULL, true, 'pending', NULL, '{"kind":"retry"}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (11, 'at pivot#close.2', 'signal', 1735689600, 1738281600, NULL, NULL, true, 'accepted', NULL, '{"kind":"signal","name":"approve","payload":"null","ttl":2592000.0}');
INSERT INTO sagafsm.requests OVERRIDING SYSTEM VALUE VALUES (14, 'encrypted', 'signal', 1735689600, 4889289600, 0, NULL, true, 'pending', NULL, 'enc1:0324a147S3JszHF67UYL3M2Tq+j5eTZVON+pQrWG24XaeVdk7GAvUT2x7GEvv5gBC1xIEaLs9mH3wxG76AILnThVa3R8Tw+sV4q0GOvb1UOq9cXuZFVxP7wkRPn1eoAZT0XYrjI2lfiBy3TQairc');
INSERT INTO sagafsm.runners VALUES ('6c03339a0b80', 1798796335.82999);
INSERT INTO sagafsm.settings VALUES ('index:["payout",1,"account"]', '{"saga":["payout",1],"field":{"name":"account","keys":["account"],"strings_are":"text","default":"\"\""},"filled_after":0.0}');
INSERT INTO sagafsm.settings VALUES ('index:["payout",1,"receipt"]', '{"saga":["payout",1],"field":{"name":"receipt","keys":["receipt"],"strings_are":"text","default":"null"},"filled_after":0.0}');
INSERT INTO sagafsm.settings VALUES ('encryption_key_ids', '0324a147');
SELECT pg_catalog.setval('sagafsm.dead_letters_number_seq', 1, false);
SELECT pg_catalog.setval('sagafsm.editions_number_seq', 12, true);
SELECT pg_catalog.setval('sagafsm.lock_checks_number_seq', 2, true);
SELECT pg_catalog.setval('sagafsm.lock_tickets_number_seq', 2, true);
SELECT pg_catalog.setval('sagafsm.outbox_number_seq', 1, false);
SELECT pg_catalog.setval('sagafsm.requests_number_seq', 14, true);
ALTER TABLE ONLY sagafsm.call_references
    ADD CONSTRAINT call_references_pkey PRIMARY KEY (reference);
ALTER TABLE ONLY sagafsm.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (saga, version);
ALTER TABLE ONLY sagafsm.editions
    ADD CONSTRAINT editions_fingerprint_key UNIQUE (fingerprint);
ALTER TABLE ONLY sagafsm.editions
    ADD CONSTRAINT editions_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.indexed_fields
    ADD CONSTRAINT indexed_fields_pkey PRIMARY KEY (uid, field);
ALTER TABLE ONLY sagafsm.inputs
    ADD CONSTRAINT inputs_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY sagafsm.instances
    ADD CONSTRAINT instances_id_key UNIQUE (id);
ALTER TABLE ONLY sagafsm.instances
    ADD CONSTRAINT instances_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY sagafsm.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (uid, revision);
ALTER TABLE ONLY sagafsm.kept_events
    ADD CONSTRAINT kept_events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.lines
    ADD CONSTRAINT lines_pkey PRIMARY KEY (uid, participant, kind);
ALTER TABLE ONLY sagafsm.lock_checks
    ADD CONSTRAINT lock_checks_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.lock_holders
    ADD CONSTRAINT lock_holders_pkey PRIMARY KEY (lock_key);
ALTER TABLE ONLY sagafsm.lock_tickets
    ADD CONSTRAINT lock_tickets_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.lock_tickets
    ADD CONSTRAINT lock_tickets_uid_key UNIQUE (uid);
ALTER TABLE ONLY sagafsm.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (lock_key, place);
ALTER TABLE ONLY sagafsm.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.parts
    ADD CONSTRAINT parts_pkey PRIMARY KEY (uid, revision, part_number);
ALTER TABLE ONLY sagafsm.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (participant);
ALTER TABLE ONLY sagafsm.peer
    ADD CONSTRAINT peer_pkey PRIMARY KEY (one);
ALTER TABLE ONLY sagafsm.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (uid, call_key, attempt);
ALTER TABLE ONLY sagafsm.received
    ADD CONSTRAINT received_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY sagafsm.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (number);
ALTER TABLE ONLY sagafsm.runners
    ADD CONSTRAINT runners_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sagafsm.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
CREATE INDEX sagafsm_addressed ON sagafsm.requests USING btree (instance, verdict);
CREATE INDEX sagafsm_by_field ON sagafsm.indexed_fields USING btree (saga, version, field, value, uid);
CREATE INDEX sagafsm_due ON sagafsm.instances USING btree (saga, version, due) WHERE (due IS NOT NULL);
CREATE INDEX sagafsm_due_to_unwind ON sagafsm.instances USING btree (saga, version, due) WHERE ((due IS NOT NULL) AND (status = 'compensating'::text));
CREATE INDEX sagafsm_in_line ON sagafsm.lines USING btree (saga, version, participant, kind, since);
CREATE INDEX sagafsm_live ON sagafsm.instances USING btree (status, saga, version, uid) WHERE ((status <> 'completed'::text) AND (status <> 'compensated'::text));
CREATE INDEX sagafsm_locks_of ON sagafsm.locks USING btree (uid);
CREATE INDEX sagafsm_not_live ON sagafsm.instances USING btree (status, saga, version, uid) WHERE ((status = 'completed'::text) OR (status = 'compensated'::text));
CREATE INDEX sagafsm_owned ON sagafsm.instances USING btree (owned_by) WHERE (owned_by IS NOT NULL);
CREATE INDEX sagafsm_piled ON sagafsm.kept_events USING btree (pile, turn, number);
CREATE INDEX sagafsm_references_of ON sagafsm.call_references USING btree (uid);
CREATE UNIQUE INDEX sagafsm_token ON sagafsm.requests USING btree (instance, token) WHERE (token IS NOT NULL);
CREATE INDEX sagafsm_unrouted ON sagafsm.requests USING btree (due) WHERE (due IS NOT NULL);
