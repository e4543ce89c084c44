BEGIN TRANSACTION;
CREATE TABLE sagafsm_call_references (
    reference TEXT PRIMARY KEY,
    uid TEXT NOT NULL,
    call_key TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "sagafsm_call_references" VALUES('erasure-1','0663fee879a94c7e0e82f81c8cf7317f-2','0663fee879a94c7e0e82f81c8cf7317f-2.2');
INSERT INTO "sagafsm_call_references" VALUES('payout-1','0663fee8792a09653899e4ea1eb5bdca','0663fee8792a09653899e4ea1eb5bdca.1');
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
INSERT INTO "sagafsm_definitions" VALUES('abc',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('Parent',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('child',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('trip',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('delivery',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('payout',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('export',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('letter',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('loop',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('closure',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('erasure',1,'{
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
INSERT INTO "sagafsm_definitions" VALUES('charge',1,'{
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
CREATE TABLE sagafsm_editions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    fingerprint TEXT UNIQUE,
    live_until REAL NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "sagafsm_editions" VALUES(1,'abc',1,'d2f909b81f80274572a4fb5888ca9911',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(2,'Parent',1,'de98c8d4319e9451a15b4ad100bc86ab',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(3,'child',1,'e7b3557098e291093b932213f07f7583',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(4,'trip',1,'60bdf4b4839ceaf9d979e6e65b92be3a',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(5,'delivery',1,'f424fd3868b83ed17517256c6947186f',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(6,'payout',1,'110b983bf3ddc7c691d34965a1b14475',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(7,'export',1,'4ec95a290e3575179f749bdcb7e6a389',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(8,'letter',1,'cd52e948bdc6869567a4f1cdeadfdc0c',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(9,'loop',1,'db45c2402eca3b1a4837179a2a8e3626',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(10,'closure',1,'b3652f5172a3df9b743f15404882233c',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(11,'erasure',1,'c8ed7bff2c11e3c10755717e1a381093',1735689610.0,'{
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
INSERT INTO "sagafsm_editions" VALUES(12,'charge',1,'d98bb2bf0f9fbe943c7709c3719a127b',1735689610.0,'{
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
CREATE TABLE sagafsm_indexed_fields (
    uid TEXT NOT NULL,
    field TEXT NOT NULL,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (uid, field)
) WITHOUT ROWID;
INSERT INTO "sagafsm_indexed_fields" VALUES('0663fee8792a09653899e4ea1eb5bdca','account','payout',1,'"a-1"');
INSERT INTO "sagafsm_indexed_fields" VALUES('0663fee87948ae38403dc2d95ab87479','account','payout',1,'"a-1"');
INSERT INTO "sagafsm_indexed_fields" VALUES('0663fee8792a09653899e4ea1eb5bdca','receipt','payout',1,'null');
INSERT INTO "sagafsm_indexed_fields" VALUES('0663fee87948ae38403dc2d95ab87479','receipt','payout',1,'null');
CREATE TABLE sagafsm_inputs (uid TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "sagafsm_inputs" VALUES('0663fee8795ecdd11403bc457413e85c','{"account":"","document":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559","turn":0,"checkpoint_at":null,"receipt":null}');
INSERT INTO "sagafsm_inputs" VALUES('0663fee881deec1651a5b2d8b9adc15f','enc1:0324a147tJsJT6uFogzB/aFLAmri75iDBtQrQFu9JjcqubpRqcY7pCSjjRnjFN8V1YIPTF6ym2vc42Zg+yxu8UF94cxGtlYLTtVlRuoSWeE16uLBL+VcWQgM/P2gDsCXRMhQcXWX2me/1aK9fceSVv6LQXsS9uYR8zpeatLqVggwNMXoFkzVQE7pqQJ62GqFrjjnTnQ3swWFvUXnGlDQVJD488WL71w7HIDmdu9YceoIFGJ/CIxNBl2bTlcsnNoVUwlJO21VuX8GsQmr3ju6ZbbB9I1lVmjPbxyFHzwkg6ImyPuGyE0rkcSt6fwW4hAoypns7i60f/2VAexAxWn0AVdFPDDalS3KQNinkpbPSyRBUFsTlYYZcb+QVLKC0L0RmL/2C1Hix9cQgNeVvTZ4CGmqvFC7N1Rvv7XOa9zY7qBuNeD1OYjsNyYqKgIZnf3TDCm3g5oqfB2XXBoPA7r9Eo1TZlRAVK3ygt5QU8a2ju+Y5oDk3BZiZvSS09BbscLYW+yhhs0VG9UemvKS+6gYZaOEdVuEddzTUJBT/qrqkupNpDawHMTGHjE1pluRVR70PlLPrOKQx1tFJvN8AUMOXq5QEgjki8YRjr6gCdTuu7QUHstrkmr0osDGvdUJcwwtbgBwMyWjA5Lqery42hIx5PwrvxY9IXUKHDK/yNO3pizp59Ry5N1dFxVNETgXYAfPSOorHj4Opaid8MXzHQvzRVDsz4i/MB16E+3iPpzJvPnsGtWOwn5sLka6tdkw4/6GZNKyC5F1XDmDNSe0K3SYreFLQVkTyUtNJphezReEFFulOSjo6huv1ZN36bNhWBsFTL8L1rDmCCIKj7aPQ8SyOKv6i9CNG6bIZlu4Q0zXMboFQjd9Ft15cOT1Z7K8H7XhoPQPXgBEOsXzzcyKr8/hp2vQCCOdGDTZhbrVC4BOf3kW4iU7eD1DDib2RePPQl7H+oUraoryMj3i6foj6yZoxQRbz0JA+yQRr3IZTNE9ztXEXtaepDF+t2jjKenI9Mh06qzIt6pY7hvg55gb2ghTrAtgf8iOb3HCQzqnxoV8nqq7NKNW5YjL3EvMDGDjehg0diWSWR+cZaKXS81+Xo79/6P/yxMSQfaO0FjKaHfa6vrDBq0yyEB+DeQm4jdLs6SvbYxp6Dxzm2aGGYJsEW2zVdJj1MEo6ctYuSFT0jMdFOYsC7mlz48wKEtMJwat6DrH6JpUSlG2TTQtik7meknTg60uJEZUeULYvU//8NCRm7ExMcCyfjgJ++KhE8m6e06lWVhlV5ilNkABBh7ZYxEbZBWqyoTI37Mmr634T0U3xUn3GCQT4mDeVXnomFVafcz/ncUwqZqEbzIUorikm8Pl1hE6cQqUBMSecQeQ0G6Ul/JQWq2jsn/r4yk3HlsGeRTnJ3tzXkKpprwg7aSW7dLZHWYp62zC12Kc9lIRkofExVzxg4NBvTgWfEXrIG9+periQx24Lwt8+6zkyp63JykDVKvbOSzUHi5QQCZUfiSszqFU2NHQhFi5teC3J9ydRnQ6a8G2HBSktmD74q2kPKWRZKRIPWPbZytlMpMjmlfdjcefBWSgEKgCUyxAoQ/NeM95ITVtNhRUfY6MSutz89ymr8ngOwASY0mAY9DDgkx1QP2sJazKCdju25nqDEq3kCW5G/BmzkvmseOtiSvfJJj1RREFgOoFdh/wf5Lrv3aSMIAfdX4e9VjjfAdogm3ER5l/sJbvOhgYrBXxdATtiKv45yStdZjCkOrApn2mHRoJR8WHkPAZtM4P2JYYDaOW+mbN6A9rXBUbUYYV1Zbl0/s9Lc5IFurYFNk45D7amEdgiAyu4jpcN+x2TXcmZlfSS8PYx3LzcYkAPdZ1i+deiHC2CgCyEsW4o1i/N/jSjjWMqhAerUtfwi6HDapheVquQoAwcJFBkKMpJoQOMaUP3FL1EetBCsmVifD0oYlAixQ23pMOaxipi9J5z7VMoQbImYqtcxSGg4nJxq+fmX5LkheKPW3xLWTbkQIgZjoHYD45LVQ0zeJ+u/9bnJ4p+MKjNQWUX1aQDkpDIFk4KA3gn6bootwzNPU8LxMLmxnrq6igAqCsgMOH+yLxjOjjw3bEbPcl6ntkRF3GUWFL8qlCBK89NSxO+qNj9vz2HutH2YUAISRe9KAd8M4VK+9TF9G3+j5lXq972C86RC66u63kYMlA2ul3roZ5ktmvmCIfvn0RHTxV0tck4GlxA7iPhlK6YTCr0Ivt0OhXmbBROM/F2yHcyZm9W/ZuzIfMdLIelIvgk1jXYyItNbmv1qkuEjzPnritRopUxFR5EmCDRuYqFQOlU/W3iSnpYKjkXyLLvgnsm6b0paCiwAj2rntxrW1M8DT6G2A3Qsi94jxlpjxtS7jEGKCJ0+2XhMGZ8DuSUjoVvbxY3Lyf30Z0/um6++2htd9cBKLxyq6XDcuYczM6TMtC9iFx00gVZ0W1XaIiLlUXcO3G57245zsBWSACN5/uGVNafvrDsusjEujNnnU/WmHGRT+1foSqrruLziWy6vhFyofrLdAkzNctBuqFgdpGTURcTBwDi6/ipJU61lAnSR6mOSIbROFLAiBGnv4puBQjmlo88SXx3yLLZqhOOAAe6Ipxc6fRppXQ9Bdtj8CTJCwVZjNM22VHMmxM76ymAoBDiOi3GBKJsx9xJP7JlSc0c7+xCteBASd85WxGjP+Lk4AjIhBXO739HAoyG4HSPsl6XtSDzcQ261zyPMT2jkmoh7AMZDB8+jVAoz2iBvGEZeuu0ZAVmir/bU0p2N4xNxbcDIleYHGrj+HsOyUjwqBcKYaJos6hVtBrEY1xoCXpznrj4fwA2J9tD3JhSVUY5V694DT8TkF5ZYvp0wZDHOQJeoeJWYDPw7RtKlAlfaHuYNWoCI0QTb46TMETNgHCg6Lb4kGpHqBwIYOf/A==');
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
INSERT INTO "sagafsm_instances" VALUES('0663fee8783385df78f70589804573b7','completed','abc',1,'completed','done',4,1735689600.0,1735689600.0,NULL,NULL,'["done","completed","completed",2,1735689600.0,3,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663fee87846afd2e7d3ea4383206aa0','stuck','abc',1,'stuck','after_b',7,1735689600.0,1735689600.0,0.0,NULL,'["after_b","unwinding","stuck",2,1735689600.0,2,false,false,{"step":"c","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663fee8785ca5fe1e1e252c5c16a7ba','pending','abc',1,'running','after_b',4,1735689600.0,1735689600.0,0.0,NULL,'["after_b","forward","running",2,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663fee87862b4210a10a047906d6f03','parent','Parent',1,'stuck','fanned',6,1735689600.0,1735689600.0,0.0,NULL,'["fanned","unwinding","stuck",0,1735689600.0,2,false,false,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[1],"results":[]}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee87862b4210a10a047906d6f03-2','parent#fan.2','child',1,'stuck','after_a',8,1735689600.0,1735689600.0,NULL,NULL,'["after_a","unwinding","stuck",2,1735689600.0,1,false,false,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,["parent",2,1,false,null,true],null,{"step":"undo_a","reason":"no","details":{"why":"é"},"private":false},null,null,0,null,null,null,null,null,null,0,null,null]','{"n":1,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":1,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663fee8789ac6d97ce5e34f879333ef','batch','trip',1,'stuck','planned',3,1735689600.0,1735689600.0,0.0,NULL,'["planned","unwinding","stuck",0,1735689600.0,1,true,false,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},false,null,null,null,false,null,null,null,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"},"private":false},null,null,0,null,1735689600.0,null,null,null,null,0,null,null]','{"city":"x","excursions":[],"needs_car":true,"tickets":[]}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee878a3ff9e75f347e7025a1b5f','timer','delivery',1,'running','paid',4,1735689600.0,1735689600.0,0.0,NULL,'["paid","forward","running",0,1735689600.0,2,false,false,null,false,null,["no_driver",1735690200.0],null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"meal":"ramen","price":"14.50","driver":""}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee878ae6858ff0df0a9cdbbfea9','in doubt','abc',1,'running','after_b',4,1735689600.0,1735689600.0,1735689600.0,NULL,'["after_b","forward","running",2,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663fee878c708debac9b0bfefce3af9','new','abc',1,'running','start',0,1735689600.0,1735689600.0,1735689600.0,NULL,'["start","new","running",0,0.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee8792a09653899e4ea1eb5bdca','holder','payout',1,'running','new',3,1735689600.0,1735689600.0,4889289599.99972,NULL,'["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,[["a-1"],"held",0],null]','{"account":"a-1","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee87948ae38403dc2d95ab87479','waiter','payout',1,'running','new',1,1735689600.0,1735689600.0,NULL,NULL,'["new","forward","running",0,1735689600.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,[["a-1"],"waiting",0],null]','{"account":"a-1","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee8794d6bba5b92c5ac5877e852','checkpoint','loop',1,'running','resting',7,1735689600.0,1735689600.0,NULL,NULL,'["resting","forward","running",4,1735689600.0,10,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,["settle",6,3,{},[],[]],null,5,null,null]','{"account":"","document":"","turn":30,"checkpoint_at":32,"receipt":null}','{"account":"","document":"","turn":34,"checkpoint_at":32,"receipt":null}');
INSERT INTO "sagafsm_instances" VALUES('0663fee8795ecdd11403bc457413e85c','long loop','loop',1,'running','resting',37,1735689600.0,1735689600.0,NULL,NULL,'["resting","forward","running",34,1735689600.0,70,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,[33,27]]','','{"account":"","document":"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559","turn":34,"checkpoint_at":null,"receipt":null}');
INSERT INTO "sagafsm_instances" VALUES('0663fee8799d84c5276c6b816c20dfbe','before pivot','closure',1,'running','frozen',2,1735689600.0,1735689600.0,NULL,NULL,'["frozen","forward","running",0,1735689600.0,2,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee8799d84c5276c6b816c20dfbe-2','before pivot#close.2','erasure',1,'running','marked',2,1735689600.0,1735689600.0,NULL,NULL,'["marked","forward","running",0,1735689600.0,1,false,false,null,false,null,null,null,false,null,null,["before pivot",2,1,true,null,false],null,null,null,null,0,null,null,null,[0,0],null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee879a94c7e0e82f81c8cf7317f','at pivot','closure',1,'running','frozen',3,1735689600.0,1735689600.0,NULL,NULL,'["frozen","forward","running",0,1735689600.0,2,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2','at pivot#close.2','erasure',1,'running','approved',5,1735689600.0,1735689600.0,4889289599.99978,NULL,'["approved","forward","running",0,1735689600.0,3,true,false,null,false,null,null,null,false,null,null,["at pivot",2,1,true,null,false],null,null,null,null,0,null,null,null,[1,1],null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee8817158962141d73f15cf90e2','in line','letter',1,'running','new',1,1735689600.0,1735689600.0,NULL,NULL,'["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee8817ac278be3f3c4f88cc8a74','progress','export',1,'running','new',2,1735689600.0,1735689600.0,1735689600.0,NULL,'["new","forward","running",0,1735689600.0,1,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0,null,null,null,null,null,null,0,null,null]','{"account":"","document":"","turn":0,"checkpoint_at":null,"receipt":null}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663fee881deec1651a5b2d8b9adc15f','encrypted','charge',1,'running','new',3,1735689600.0,1735689600.0,1735689600.0,NULL,'enc1:0324a147pP3SpOzbMFo2d60UqO0zLggmHuJmERC4lt93WyedX+5B/NTLgTivYT+Sq/70WNZF8t1sL1lyyJ12C8HNJ7PE1tMo+KCCO6sIC9Ry5m1aDxsz+qm6oxfhq4EqTYlAszJSCbf3CDwbhw/S8eDoqJy8jbjkupSYL1Wn+aNA8rOqZaPP8d8pu9xDpT+zOnz8yE4K3o3qp5frjomB1CdezTuLHjBsDqIOJrxq1jzDbIlloiUCba2amuo=','',NULL);
CREATE TABLE sagafsm_journal (
    uid TEXT NOT NULL,
    revision INTEGER NOT NULL,
    page TEXT NOT NULL,
    PRIMARY KEY (uid, revision)
);
INSERT INTO "sagafsm_journal" VALUES('0663fee8783385df78f70589804573b7',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8783385df78f70589804573b7',2,'[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8783385df78f70589804573b7',3,'[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8783385df78f70589804573b7',4,'[[[1735689600.0,"succeeded","after_b","c",3,1,null,null,null,false],[1735689600.0,"moved","done","c",0,0,null,null,null,false],[1735689600.0,"completed","done",null,0,0,null,null,null,false]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',2,'[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',3,'[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',4,'[[[1735689600.0,"rejected","after_b","c",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","after_b","c",0,0,"no",null,null,false],[1735689600.0,"sent","after_b","undo_b",-2,1,null,null,null,false]],[[3,"c",2,2,"failed",1,1,[],null,false,null,{"step":"c","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,{"step":"c","reason":"no","details":{"why":"é"},"private":false},true,null],[1,"b","after_a",0,2,1,null,true,null]],["{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',5,'[[[1735689600.0,"doubt","after_b","undo_b",-2,1,"error","OSError: down",null,false]],[[-2,"b",1,3,"backoff",1,1,[],null,true,1735689600.0,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',6,'[[[1735689600.0,"sent","after_b","undo_b",-2,2,null,null,null,false]],[[-2,"b",1,3,"sent",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87846afd2e7d3ea4383206aa0',7,'[[[1735689600.0,"doubt","after_b","undo_b",-2,2,"error","OSError: down",null,false],[1735689600.0,"gave_up","after_b","undo_b",-2,2,"error",null,null,false],[1735689600.0,"stuck","after_b","undo_b",0,0,"error","OSError: down",null,false]],[[-2,"b",1,3,"blocked",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down","private":true},0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8785ca5fe1e1e252c5c16a7ba',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8785ca5fe1e1e252c5c16a7ba',2,'[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8785ca5fe1e1e252c5c16a7ba',3,'[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8785ca5fe1e1e252c5c16a7ba',4,'[[[1735689600.0,"pending","after_b","c",3,1,null,null,null,false]],[[3,"c",2,2,"pending",1,1,[],null,false,4889289599.999948,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","begin",1,1,null,null,null,false]],[[1,"begin",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"begin","start",0,1,1,null,false,null]],[],[],[["begin","begin","step","p",null,false,false,["p","undo_begin"],"undo_begin"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',2,'[[[1735689600.0,"succeeded","start","begin",1,1,null,null,null,false],[1735689600.0,"moved","begun","begin",0,0,null,null,null,false],[1735689600.0,"sent","begun","fan",2,1,null,null,null,false]],[[1,"begin",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"fan",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"fan","begun",0,2,1,null,false,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":null,\"items\":[],\"results\":[]}"],[],[["fan","fan","subsaga","child",null,true,false,["",""],null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',2,'[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',3,'[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',4,'[[[1735689600.0,"succeeded","after_b","c",3,1,null,null,null,false],[1735689600.0,"moved","done","c",0,0,null,null,null,false],[1735689600.0,"completed","done",null,0,0,null,null,null,false]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',3,'[[[1735689600.0,"succeeded","begun","fan",2,1,null,null,null,false],[1735689600.0,"moved","fanned","fan",0,0,null,null,null,false],[1735689600.0,"sent","fanned","finish",3,1,null,null,null,false]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"finish",2,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"finish","fanned",0,3,1,null,false,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["finish","finish","step","p",null,false,true,null,null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',4,'[[[1735689600.0,"rejected","fanned","finish",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","fanned","finish",0,0,"no",null,null,false],[1735689600.0,"sent","fanned","fan",-2,1,null,null,null,false]],[[3,"finish",2,0,"failed",1,1,[],null,false,null,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"fan",1,null,"pending",1,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[2,"finish","fanned",0,3,1,{"step":"finish","reason":"no","details":{"why":"é"},"private":false},true,null],[1,"fan","begun",0,2,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',5,'[[[1735689600.0,"cancel","done",null,0,0,null,null,"parent",false],[1735689600.0,"unwinding","done","finish",0,0,"no",null,null,false],[1735689600.0,"sent","done","undo_c",-3,1,null,null,null,false]],[[-3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',6,'[[[1735689600.0,"succeeded","done","undo_c",-3,1,null,null,null,false],[1735689600.0,"moved_back","after_b","c",0,0,null,null,null,false],[1735689600.0,"sent","after_b","undo_b",-2,1,null,null,null,false]],[[-3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,true,null]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',5,'[[],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',7,'[[[1735689600.0,"succeeded","after_b","undo_b",-2,1,null,null,null,false],[1735689600.0,"moved_back","after_a","b",0,0,null,null,null,false],[1735689600.0,"sent","after_a","undo_a",-1,1,null,null,null,false]],[[-2,"b",1,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,true,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03-2',8,'[[[1735689600.0,"rejected","after_a","undo_a",-1,1,"no",{"why":"é"},null,false],[1735689600.0,"stuck","after_a","undo_a",0,0,"no",{"why":"é"},null,false]],[[-1,"a",0,0,"blocked",1,1,[],null,false,null,{"step":"undo_a","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87862b4210a10a047906d6f03',6,'[[[1735689600.0,"stuck","fanned","fan",0,0,"child_stuck","parent#fan.2",null,false]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8789ac6d97ce5e34f879333ef',1,'[[[1735689600.0,"started","planned",null,0,0,null,null,null,false],[1735689600.0,"sent","planned","book_flight",1,1,null,null,null,false],[1735689600.0,"sent","planned","book_hotel",2,1,null,null,null,false],[1735689600.0,"sent","planned","book_car",3,1,null,null,null,false]],[[1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"book_car",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"book_everything","planned",0,1,3,null,false,null]],[],[],[["book_flight","book_everything","step","flights",null,false,false,["flights","cancel_flight"],"cancel_flight"],["book_hotel","book_everything","step","hotels",null,false,false,["hotels","cancel_hotel"],"cancel_hotel"],["book_car","book_everything","step","cars",null,false,false,["cars","cancel_car"],"cancel_car"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8789ac6d97ce5e34f879333ef',2,'[[[1735689600.0,"succeeded","planned","book_flight",1,1,null,null,null,false],[1735689600.0,"succeeded","planned","book_hotel",2,1,null,null,null,false],[1735689600.0,"rejected","planned","book_car",3,1,"no",{"why":"é"},null,false],[1735689600.0,"unwinding","planned","book_car",0,0,"no",null,null,false],[1735689600.0,"sent","planned","cancel_hotel",-2,1,null,null,null,false],[1735689600.0,"sent","planned","cancel_flight",-1,1,null,null,null,false]],[[1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"book_hotel",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"book_car",0,0,"failed",1,1,[],null,false,null,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[-1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"book_everything","planned",0,1,3,{"step":"book_car","reason":"no","details":{"why":"é"},"private":false},true,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8789ac6d97ce5e34f879333ef',3,'[[[1735689600.0,"rejected","planned","cancel_hotel",-2,1,"no",{"why":"é"},null,false],[1735689600.0,"stuck","planned","cancel_hotel",0,0,"no",{"why":"é"},null,false],[1735689600.0,"succeeded","planned","cancel_flight",-1,1,null,null,null,false]],[[-2,"book_hotel",0,0,"blocked",1,1,[],null,false,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"},"private":false},0,null,null,1735689600.0,1,0,null,0,false,null,null],[-1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878a3ff9e75f347e7025a1b5f',1,'[[],[],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878a3ff9e75f347e7025a1b5f',2,'[[[1735689600.0,"started","ordered",null,0,0,null,null,null,false],[1735689600.0,"sent","ordered","accept_order",1,1,null,null,null,false]],[[1,"accept_order",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"accept_order","ordered",0,1,1,null,false,null]],[],[],[["accept_order","accept_order","step","restaurant",null,false,false,["restaurant","withdraw_order"],"withdraw_order"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878a3ff9e75f347e7025a1b5f',3,'[[[1735689600.0,"succeeded","ordered","accept_order",1,1,null,null,null,false],[1735689600.0,"moved","accepted","accept_order",0,0,null,null,null,false],[1735689600.0,"sent","accepted","take_payment",2,1,null,null,null,false]],[[1,"accept_order",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"take_payment",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"take_payment","accepted",0,2,1,null,false,null]],[],[],[["take_payment","take_payment","step","payments",null,false,false,["payments","refund_payment"],"refund_payment"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878a3ff9e75f347e7025a1b5f',4,'[[[1735689600.0,"succeeded","accepted","take_payment",2,1,null,null,null,false],[1735689600.0,"moved","paid","take_payment",0,0,null,null,null,false]],[[2,"take_payment",1,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878ae6858ff0df0a9cdbbfea9',1,'[[[1735689600.0,"started","start",null,0,0,null,null,null,false],[1735689600.0,"sent","start","a",1,1,null,null,null,false]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"a","start",0,1,1,null,false,null]],[],[],[["a","a","step","p",null,false,false,["p","undo_a"],"undo_a"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878ae6858ff0df0a9cdbbfea9',2,'[[[1735689600.0,"succeeded","start","a",1,1,null,null,null,false],[1735689600.0,"moved","after_a","a",0,0,null,null,null,false],[1735689600.0,"sent","after_a","b",2,1,null,null,null,false]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"b","after_a",0,2,1,null,false,null]],[],[],[["b","b","step","p","receipt",false,false,["p","undo_b"],"undo_b"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878ae6858ff0df0a9cdbbfea9',3,'[[[1735689600.0,"succeeded","after_a","b",2,1,null,null,null,false],[1735689600.0,"moved","after_b","b",0,0,null,null,null,false],[1735689600.0,"sent","after_b","c",3,1,null,null,null,false]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[2,"c","after_b",2,3,1,null,false,null]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[],[["c","c","step","p",null,false,false,["p","undo_c"],"undo_c"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee878ae6858ff0df0a9cdbbfea9',4,'[[[1735689600.0,"doubt","after_b","c",3,1,"shutdown",null,null,false]],[[3,"c",2,2,"queued",1,0,[],null,true,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8792a09653899e4ea1eb5bdca',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8792a09653899e4ea1eb5bdca',2,'[[[1735689600.0,"locked","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","pay",1,1,null,null,null,false]],[[1,"pay",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"pay","new",0,1,1,null,false,null]],[],[],[["pay","pay","step","bank","receipt",false,true,null,null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8792a09653899e4ea1eb5bdca',3,'[[[1735689600.0,"pending","new","pay",1,1,null,null,null,false]],[[1,"pay",0,0,"pending",1,1,[],null,false,4889289599.99972,null,0,null,null,1735689600.0,0,0,null,0,false,null,{"payout-1":1}]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee87948ae38403dc2d95ab87479',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',1,'[[],[],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',2,'[[[1735689600.0,"started","due",null,0,0,null,null,null,false],[1735689600.0,"sent","due","bill",1,1,null,null,null,false]],[[1,"bill",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"bill","due",0,1,1,null,false,null]],[],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',3,'[[[1735689600.0,"succeeded","due","bill",1,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",2,1,null,null,null,false]],[[1,"bill",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"bill",2,1,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"again","billed",0,2,0,null,false,null],[2,"bill","due",1,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":31,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',4,'[[[1735689600.0,"succeeded","due","bill",2,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",3,1,null,null,null,false]],[[2,"bill",2,1,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"bill",4,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[3,"again","billed",1,3,0,null,false,null],[4,"bill","due",2,3,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":32,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',5,'[[[1735689600.0,"succeeded","due","bill",3,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","settle",0,0,"checkpoint",null,null,false],[1735689600.0,"sent","due","bill",4,1,null,null,null,false]],[[3,"bill",4,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[5,"settle","billed",2,4,0,null,false,null],[6,"bill","due",3,4,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":33,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],[[[[6,"bill","due",3,4,1,null,false,null]],[[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],{"3":"{\"account\":\"\",\"document\":\"\",\"turn\":33,\"checkpoint_at\":32,\"receipt\":null}"}],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],{"bill":0,"again":0,"settle":0},7,4,4,0],null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',6,'[[[1735689600.0,"succeeded","due","bill",4,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",5,1,null,null,null,false]],[[4,"bill",6,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[5,"bill",8,4,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[7,"again","billed",3,5,0,null,false,null],[8,"bill","due",4,5,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":34,\"checkpoint_at\":32,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8794d6bba5b92c5ac5877e852',7,'[[[1735689600.0,"succeeded","due","bill",5,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","resting","rest",0,0,null,null,null,false]],[[5,"bill",8,4,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[9,"rest","billed",4,6,0,null,false,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',1,'[[],[],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',2,'[[[1735689600.0,"started","due",null,0,0,null,null,null,false],[1735689600.0,"sent","due","bill",1,1,null,null,null,false]],[[1,"bill",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"bill","due",0,1,1,null,false,null]],[],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',3,'[[[1735689600.0,"succeeded","due","bill",1,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",2,1,null,null,null,false]],[[1,"bill",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"bill",2,1,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[1,"again","billed",0,2,0,null,false,null],[2,"bill","due",1,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559\",\"turn\":1,\"checkpoint_at\":null,\"receipt\":null}"],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',4,'[[[1735689600.0,"succeeded","due","bill",2,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",3,1,null,null,null,false]],[[2,"bill",2,1,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[3,"bill",4,2,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[3,"again","billed",1,3,0,null,false,null],[4,"bill","due",2,3,1,null,false,null]],[[1,[[0,2164],"2,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',5,'[[[1735689600.0,"succeeded","due","bill",3,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",4,1,null,null,null,false]],[[3,"bill",4,2,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[4,"bill",6,3,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[5,"again","billed",2,4,0,null,false,null],[6,"bill","due",3,4,1,null,false,null]],[[1,[[0,2164],"3,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',6,'[[[1735689600.0,"succeeded","due","bill",4,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",5,1,null,null,null,false]],[[4,"bill",6,3,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[5,"bill",8,4,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[7,"again","billed",3,5,0,null,false,null],[8,"bill","due",4,5,1,null,false,null]],[[1,[[0,2164],"4,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',7,'[[[1735689600.0,"succeeded","due","bill",5,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",6,1,null,null,null,false]],[[5,"bill",8,4,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[6,"bill",10,5,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[9,"again","billed",4,6,0,null,false,null],[10,"bill","due",5,6,1,null,false,null]],[[1,[[0,2164],"5,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',8,'[[[1735689600.0,"succeeded","due","bill",6,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",7,1,null,null,null,false]],[[6,"bill",10,5,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[7,"bill",12,6,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[11,"again","billed",5,7,0,null,false,null],[12,"bill","due",6,7,1,null,false,null]],[[1,[[0,2164],"6,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',9,'[[[1735689600.0,"succeeded","due","bill",7,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",8,1,null,null,null,false]],[[7,"bill",12,6,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[8,"bill",14,7,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[13,"again","billed",6,8,0,null,false,null],[14,"bill","due",7,8,1,null,false,null]],[[1,[[0,2164],"7,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',10,'[[[1735689600.0,"succeeded","due","bill",8,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",9,1,null,null,null,false]],[[8,"bill",14,7,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[9,"bill",16,8,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[15,"again","billed",7,9,0,null,false,null],[16,"bill","due",8,9,1,null,false,null]],[[1,[[0,2164],"8,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',11,'[[[1735689600.0,"succeeded","due","bill",9,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",10,1,null,null,null,false]],[[9,"bill",16,8,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[10,"bill",18,9,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[17,"again","billed",8,10,0,null,false,null],[18,"bill","due",9,10,1,null,false,null]],[[1,[[0,2164],"9,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',12,'[[[1735689600.0,"succeeded","due","bill",10,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",11,1,null,null,null,false]],[[10,"bill",18,9,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[11,"bill",20,10,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[19,"again","billed",9,11,0,null,false,null],[20,"bill","due",10,11,1,null,false,null]],[[1,[[0,2165],"0,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',13,'[[[1735689600.0,"succeeded","due","bill",11,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",12,1,null,null,null,false]],[[11,"bill",20,10,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[12,"bill",22,11,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[21,"again","billed",10,12,0,null,false,null],[22,"bill","due",11,12,1,null,false,null]],[[1,[[0,2165],"1,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',14,'[[[1735689600.0,"succeeded","due","bill",12,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",13,1,null,null,null,false]],[[12,"bill",22,11,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[13,"bill",24,12,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[23,"again","billed",11,13,0,null,false,null],[24,"bill","due",12,13,1,null,false,null]],[[1,[[0,2165],"2,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',15,'[[[1735689600.0,"succeeded","due","bill",13,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",14,1,null,null,null,false]],[[13,"bill",24,12,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[14,"bill",26,13,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[25,"again","billed",12,14,0,null,false,null],[26,"bill","due",13,14,1,null,false,null]],[[1,[[0,2165],"3,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',16,'[[[1735689600.0,"succeeded","due","bill",14,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",15,1,null,null,null,false]],[[14,"bill",26,13,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[15,"bill",28,14,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[27,"again","billed",13,15,0,null,false,null],[28,"bill","due",14,15,1,null,false,null]],[[1,[[0,2165],"4,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',17,'[[[1735689600.0,"succeeded","due","bill",15,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",16,1,null,null,null,false]],[[15,"bill",28,14,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[16,"bill",30,15,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[29,"again","billed",14,16,0,null,false,null],[30,"bill","due",15,16,1,null,false,null]],[[1,[[0,2165],"5,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',18,'[[[1735689600.0,"succeeded","due","bill",16,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",17,1,null,null,null,false]],[[16,"bill",30,15,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[17,"bill",32,16,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[31,"again","billed",15,17,0,null,false,null],[32,"bill","due",16,17,1,null,false,null]],[[1,[[0,2165],"6,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',19,'[[[1735689600.0,"succeeded","due","bill",17,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",18,1,null,null,null,false]],[[17,"bill",32,16,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[18,"bill",34,17,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[33,"again","billed",16,18,0,null,false,null],[34,"bill","due",17,18,1,null,false,null]],[[1,[[0,2165],"7,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',20,'[[[1735689600.0,"succeeded","due","bill",18,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",19,1,null,null,null,false]],[[18,"bill",34,17,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[19,"bill",36,18,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[35,"again","billed",17,19,0,null,false,null],[36,"bill","due",18,19,1,null,false,null]],[[1,[[0,2165],"8,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',21,'[[[1735689600.0,"succeeded","due","bill",19,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",20,1,null,null,null,false]],[[19,"bill",36,18,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[20,"bill",38,19,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[37,"again","billed",18,20,0,null,false,null],[38,"bill","due",19,20,1,null,false,null]],[[1,[[0,2165],"9,\"checkpoint_at\":null,\"receipt\"",[2196,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',22,'[[[1735689600.0,"succeeded","due","bill",20,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",21,1,null,null,null,false]],[[20,"bill",38,19,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[21,"bill",40,20,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[39,"again","billed",19,21,0,null,false,null],[40,"bill","due",20,21,1,null,false,null]],[[1,[[0,2164],"20,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',23,'[[[1735689600.0,"succeeded","due","bill",21,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",22,1,null,null,null,false]],[[21,"bill",40,20,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[22,"bill",42,21,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[41,"again","billed",20,22,0,null,false,null],[42,"bill","due",21,22,1,null,false,null]],[[1,[[0,2164],"21,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',24,'[[[1735689600.0,"succeeded","due","bill",22,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",23,1,null,null,null,false]],[[22,"bill",42,21,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[23,"bill",44,22,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[43,"again","billed",21,23,0,null,false,null],[44,"bill","due",22,23,1,null,false,null]],[[1,[[0,2164],"22,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',25,'[[[1735689600.0,"succeeded","due","bill",23,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",24,1,null,null,null,false]],[[23,"bill",44,22,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[24,"bill",46,23,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[45,"again","billed",22,24,0,null,false,null],[46,"bill","due",23,24,1,null,false,null]],[[1,[[0,2164],"23,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',26,'[[[1735689600.0,"succeeded","due","bill",24,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",25,1,null,null,null,false]],[[24,"bill",46,23,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[25,"bill",48,24,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[47,"again","billed",23,25,0,null,false,null],[48,"bill","due",24,25,1,null,false,null]],[[1,[[0,2164],"24,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',27,'[[[1735689600.0,"succeeded","due","bill",25,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",26,1,null,null,null,false]],[[25,"bill",48,24,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[26,"bill",50,25,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[49,"again","billed",24,26,0,null,false,null],[50,"bill","due",25,26,1,null,false,null]],[[1,[[0,2164],"25,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',28,'[[[1735689600.0,"succeeded","due","bill",26,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",27,1,null,null,null,false]],[[26,"bill",50,25,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[27,"bill",52,26,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[51,"again","billed",25,27,0,null,false,null],[52,"bill","due",26,27,1,null,false,null]],[[1,[[0,2164],"26,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',29,'[[[1735689600.0,"succeeded","due","bill",27,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",28,1,null,null,null,false]],[[27,"bill",52,26,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[28,"bill",54,27,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[53,"again","billed",26,28,0,null,false,null],[54,"bill","due",27,28,1,null,false,null]],[[1,[[0,2164],"27,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',30,'[[[1735689600.0,"succeeded","due","bill",28,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",29,1,null,null,null,false]],[[28,"bill",54,27,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[29,"bill",56,28,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[55,"again","billed",27,29,0,null,false,null],[56,"bill","due",28,29,1,null,false,null]],[[1,[[0,2164],"28,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',31,'[[[1735689600.0,"succeeded","due","bill",29,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",30,1,null,null,null,false]],[[29,"bill",56,28,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[30,"bill",58,29,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[57,"again","billed",28,30,0,null,false,null],[58,"bill","due",29,30,1,null,false,null]],[[1,[[0,2164],"29,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',32,'[[[1735689600.0,"succeeded","due","bill",30,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",31,1,null,null,null,false]],[[30,"bill",58,29,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[31,"bill",60,30,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[59,"again","billed",29,31,0,null,false,null],[60,"bill","due",30,31,1,null,false,null]],[[1,[[0,2164],"30,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',33,'[[[1735689600.0,"succeeded","due","bill",31,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",32,1,null,null,null,false]],[[31,"bill",60,30,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[32,"bill",62,31,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[61,"again","billed",30,32,0,null,false,null],[62,"bill","due",31,32,1,null,false,null]],[[1,[[0,2164],"31,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,[[[[53,"again","billed",26,28,0,null,false,null],[54,"bill","due",27,28,1,null,false,null],[55,"again","billed",27,29,0,null,false,null],[56,"bill","due",28,29,1,null,false,null],[57,"again","billed",28,30,0,null,false,null],[58,"bill","due",29,30,1,null,false,null],[59,"again","billed",29,31,0,null,false,null],[60,"bill","due",30,31,1,null,false,null],[61,"again","billed",30,32,0,null,false,null],[62,"bill","due",31,32,1,null,false,null]],[[28,"bill",54,27,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[29,"bill",56,28,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[30,"bill",58,29,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[31,"bill",60,30,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[32,"bill",62,31,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],{"1":"{\"account\":\"\",\"document\":\"0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143 144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172 173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201 202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230 231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259 260 261 262 263 264 265 266 267 268 269 270 271 272 273 274 275 276 277 278 279 280 281 282 283 284 285 286 287 288 289 290 291 292 293 294 295 296 297 298 299 300 301 302 303 304 305 306 307 308 309 310 311 312 313 314 315 316 317 318 319 320 321 322 323 324 325 326 327 328 329 330 331 332 333 334 335 336 337 338 339 340 341 342 343 344 345 346 347 348 349 350 351 352 353 354 355 356 357 358 359 360 361 362 363 364 365 366 367 368 369 370 371 372 373 374 375 376 377 378 379 380 381 382 383 384 385 386 387 388 389 390 391 392 393 394 395 396 397 398 399 400 401 402 403 404 405 406 407 408 409 410 411 412 413 414 415 416 417 418 419 420 421 422 423 424 425 426 427 428 429 430 431 432 433 434 435 436 437 438 439 440 441 442 443 444 445 446 447 448 449 450 451 452 453 454 455 456 457 458 459 460 461 462 463 464 465 466 467 468 469 470 471 472 473 474 475 476 477 478 479 480 481 482 483 484 485 486 487 488 489 490 491 492 493 494 495 496 497 498 499 500 501 502 503 504 505 506 507 508 509 510 511 512 513 514 515 516 517 518 519 520 521 522 523 524 525 526 527 528 529 530 531 532 533 534 535 536 537 538 539 540 541 542 543 544 545 546 547 548 549 550 551 552 553 554 555 556 557 558 559\",\"turn\":1,\"checkpoint_at\":null,\"receipt\":null}","27":[1,[[0,2164],"27,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"28":[1,[[0,2164],"28,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"29":[1,[[0,2164],"29,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"30":[1,[[0,2164],"30,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"31":[1,[[0,2164],"31,\"checkpoint_at\":null,\"receipt",[2195,2202]]],"26":[1,[[0,2164],"26,\"checkpoint_at\":null,\"receipt",[2195,2202]]]}],[],[["bill","bill","step","bank",null,false,false,["bank","unbill"],"unbill"]],{"bill":0,"again":0},63,32,32,0]]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',34,'[[[1735689600.0,"succeeded","due","bill",32,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",33,1,null,null,null,false]],[[32,"bill",62,31,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[33,"bill",64,32,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[63,"again","billed",31,33,0,null,false,null],[64,"bill","due",32,33,1,null,false,null]],[[1,[[0,2164],"32,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',35,'[[[1735689600.0,"succeeded","due","bill",33,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",34,1,null,null,null,false]],[[33,"bill",64,32,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[34,"bill",66,33,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[65,"again","billed",32,34,0,null,false,null],[66,"bill","due",33,34,1,null,false,null]],[[1,[[0,2164],"33,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',36,'[[[1735689600.0,"succeeded","due","bill",34,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","due","again",0,0,null,null,null,false],[1735689600.0,"sent","due","bill",35,1,null,null,null,false]],[[34,"bill",66,33,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[35,"bill",68,34,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[67,"again","billed",33,35,0,null,false,null],[68,"bill","due",34,35,1,null,false,null]],[[1,[[0,2164],"34,\"checkpoint_at\":null,\"receipt",[2195,2202]]]],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8795ecdd11403bc457413e85c',37,'[[[1735689600.0,"succeeded","due","bill",35,1,null,null,null,false],[1735689600.0,"moved","billed","bill",0,0,null,null,null,false],[1735689600.0,"moved","resting","rest",0,0,null,null,null,false]],[[35,"bill",68,34,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[69,"rest","billed",34,36,0,null,false,null]],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8799d84c5276c6b816c20dfbe',1,'[[[1735689600.0,"started","open",null,0,0,null,null,null,false],[1735689600.0,"sent","open","freeze",1,1,null,null,null,false]],[[1,"freeze",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"freeze","open",0,1,1,null,false,null]],[],[],[["freeze","freeze","step","bank",null,false,false,["bank","thaw"],"thaw"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8799d84c5276c6b816c20dfbe',2,'[[[1735689600.0,"succeeded","open","freeze",1,1,null,null,null,false],[1735689600.0,"moved","frozen","freeze",0,0,null,null,null,false],[1735689600.0,"sent","frozen","close",2,1,null,null,null,false]],[[1,"freeze",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[0,0],null]],[[1,"close","frozen",0,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":0,\"checkpoint_at\":null,\"receipt\":null}"],[],[["close","close","subsaga","erasure",null,false,true,["",""],null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8799d84c5276c6b816c20dfbe-2',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","mark",1,1,null,null,null,false]],[[1,"mark",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"mark","new",0,1,1,null,false,null]],[],[],[["mark","mark","step","archive",null,false,false,["archive","unmark"],"unmark"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8799d84c5276c6b816c20dfbe-2',2,'[[[1735689600.0,"succeeded","new","mark",1,1,null,null,null,false],[1735689600.0,"moved","marked","mark",0,0,null,null,null,false]],[[1,"mark",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f',1,'[[[1735689600.0,"started","open",null,0,0,null,null,null,false],[1735689600.0,"sent","open","freeze",1,1,null,null,null,false]],[[1,"freeze",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"freeze","open",0,1,1,null,false,null]],[],[],[["freeze","freeze","step","bank",null,false,false,["bank","thaw"],"thaw"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f',2,'[[[1735689600.0,"succeeded","open","freeze",1,1,null,null,null,false],[1735689600.0,"moved","frozen","freeze",0,0,null,null,null,false],[1735689600.0,"sent","frozen","close",2,1,null,null,null,false]],[[1,"freeze",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null],[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[0,0],null]],[[1,"close","frozen",0,2,1,null,false,null]],["{\"account\":\"\",\"document\":\"\",\"turn\":0,\"checkpoint_at\":null,\"receipt\":null}"],[],[["close","close","subsaga","erasure",null,false,true,["",""],null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","mark",1,1,null,null,null,false]],[[1,"mark",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"mark","new",0,1,1,null,false,null]],[],[],[["mark","mark","step","archive",null,false,false,["archive","unmark"],"unmark"]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2',2,'[[[1735689600.0,"succeeded","new","mark",1,1,null,null,null,false],[1735689600.0,"moved","marked","mark",0,0,null,null,null,false]],[[1,"mark",0,0,"done",1,1,[1],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2',3,'[[[1735689600.0,"signal","marked","approve",0,0,null,null,null,false],[1735689600.0,"moved","approved","approve",0,0,null,null,null,false],[1735689600.0,"at_pivot","approved","erase",0,0,null,null,null,false]],[[2,"erase",2,0,"queued",0,0,[],null,false,null,null,0,null,null,null,0,0,null,0,false,null,null]],[[1,"approve","marked",0,2,0,null,false,null],[2,"erase","approved",0,2,1,null,false,null]],["null"],[[1,"approve",1,1735689600.0,1738281600.0,1,true]],[["erase","erase","step","archive",null,false,true,null,null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f',3,'[[],[[2,"close",1,1,"pending",1,0,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,[1,1],null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2',4,'[[[1735689600.0,"sent","approved","erase",2,1,null,null,null,false]],[[2,"erase",2,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee879a94c7e0e82f81c8cf7317f-2',5,'[[[1735689600.0,"pending","approved","erase",2,1,null,null,null,false]],[[2,"erase",2,0,"pending",1,1,[],null,false,4889289599.99978,null,0,null,null,1735689600.0,0,0,null,0,false,null,{"erasure-1":1}]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8817158962141d73f15cf90e2',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false]],[[1,"post",0,0,"queued",0,0,[],null,false,null,null,0,null,null,null,0,0,1735689600.0,0,false,null,null]],[[0,"post","new",0,1,1,null,false,null]],[],[],[["post","post","step","mail",null,false,true,null,null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8817ac278be3f3c4f88cc8a74',1,'[[[1735689600.0,"started","new",null,0,0,null,null,null,false],[1735689600.0,"sent","new","export",1,1,null,null,null,false]],[[1,"export",0,0,"sent",1,1,[],null,false,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[[0,"export","new",0,1,1,null,false,null]],[],[],[["export","export","step","archive",null,false,true,null,null]],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee8817ac278be3f3c4f88cc8a74',2,'[[[1735689600.0,"doubt","new","export",1,1,"shutdown",null,null,false]],[[1,"export",0,0,"queued",1,0,[],null,true,null,null,0,null,null,1735689600.0,0,0,null,0,false,null,null]],[],[],[],[],[],null,null]');
INSERT INTO "sagafsm_journal" VALUES('0663fee881deec1651a5b2d8b9adc15f',1,'enc1:0324a1474RRkelJCD5AcCe75i4JBe2i8mDeD59wGRS4vqI8WV0yL1MHV4Z1HOkjZIkE6BzLa');
INSERT INTO "sagafsm_journal" VALUES('0663fee881deec1651a5b2d8b9adc15f',2,'enc1:0324a147b5FvRux1OjUi7aCFSH9D+5DnUnbWO6kdKYxJLqwy20z8zOj29CojABtVA+SazkEIxTBZc9Eav3DrRidPwfugpVQf6oT41hCZu+zPqZU/HwVc3BddLIwQaNKhazGLoA9CNWSnBC+FIntxP/KvMmruZBjjNZNLU96kzZr6eH578KhdsXAd8Ib4jnkhOlYDz5fqj1jDUUgA+6EISgBmz+L4BG92u8JF3fwKhRg8EBx70JrU+9zXlm4EBsa4tFJk9tBzDI65qpQaUV52pMRk8qNsMLqjlvaToQCP1Z1hNOehNCMdPNBWLXCIaz3RBw3sA2Oat4/C71lKxmPTR+GCjumA1AhssEBYw/CvIto+Nkj3BZ59dVFdnJgkJ3ylHHG0dgmkb7SQAgxx6vcjSSrHaPLrejIoJ/GPY4Z8JPzY3rti4Q9o8hw4xARQ7pq1bkkYRgCfSyv1BMXpYMtTQhB2S4gRqNdmCyL6iGhXAHH99jhjsjpYm+ZN');
INSERT INTO "sagafsm_journal" VALUES('0663fee881deec1651a5b2d8b9adc15f',3,'enc1:0324a147FSBBlHojKNCRj8OryBM2j/5O+tnLS9vHXt5AV6BWX/sUdbsf1F0Q17oLYGM64fUphwd4ofrZuK7yd2zKQXKOf2PKKUe3wUomutPN+CqiP8qrX5l173S43bgh7prKIaA7R50yfV9FEaKG3Wx4OnWbvJweXxER9BHzEqv3v+1IrkCs8PNWLy+GBu0+AYgzgg/7eLK1byastE0O33Bz5fsj41/3tuEwDE+Vqr+un3tIPR1KJnW7zEQKBidTabko9oYWHOfcgyvovDtVNwoiS11NAQSgPLUiTiBKagC/ew==');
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
CREATE TABLE sagafsm_lines (
    uid TEXT NOT NULL,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    participant TEXT NOT NULL,
    kind TEXT NOT NULL,
    since REAL NOT NULL,
    PRIMARY KEY (uid, participant, kind)
) WITHOUT ROWID;
INSERT INTO "sagafsm_lines" VALUES('0663fee8817158962141d73f15cf90e2','letter',1,'mail','step',1735689600.0);
CREATE TABLE sagafsm_lock_checks (number INTEGER PRIMARY KEY AUTOINCREMENT, lock_key TEXT NOT NULL);
CREATE TABLE sagafsm_lock_holders (lock_key TEXT PRIMARY KEY, place BIGINT NOT NULL) WITHOUT ROWID;
INSERT INTO "sagafsm_lock_holders" VALUES('a-1',1);
CREATE TABLE sagafsm_lock_tickets (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    asked REAL NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL
);
INSERT INTO "sagafsm_lock_tickets" VALUES(1,'0663fee8792a09653899e4ea1eb5bdca',1735689600.0,'granted','{"kind":"granted","uid":"0663fee8792a09653899e4ea1eb5bdca","repeats":0}');
INSERT INTO "sagafsm_lock_tickets" VALUES(2,'0663fee87948ae38403dc2d95ab87479',1735689600.0,'granted','{"kind":"granted","uid":"0663fee87948ae38403dc2d95ab87479","repeats":0}');
CREATE TABLE sagafsm_locks (
    lock_key TEXT NOT NULL,
    place BIGINT NOT NULL,
    uid TEXT NOT NULL,
    PRIMARY KEY (lock_key, place)
) WITHOUT ROWID;
INSERT INTO "sagafsm_locks" VALUES('a-1',1,'0663fee8792a09653899e4ea1eb5bdca');
INSERT INTO "sagafsm_locks" VALUES('a-1',2,'0663fee87948ae38403dc2d95ab87479');
CREATE TABLE sagafsm_meta (version INTEGER NOT NULL, identity TEXT NOT NULL);
INSERT INTO "sagafsm_meta" VALUES(2,'8a5f93ea36e21b790c645454237e92f5');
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
INSERT INTO "sagafsm_pauses" VALUES('mail',1735689600.0,'on-call');
CREATE TABLE sagafsm_peer (one INTEGER PRIMARY KEY, role_name TEXT NOT NULL);
CREATE TABLE sagafsm_progress (
    uid TEXT NOT NULL,
    call_key TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    reported REAL NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, call_key, attempt)
);
INSERT INTO "sagafsm_progress" VALUES('0663fee8817ac278be3f3c4f88cc8a74','0663fee8817ac278be3f3c4f88cc8a74.1',1,1735689600.0,'{"page":3}');
INSERT INTO "sagafsm_progress" VALUES('0663fee881deec1651a5b2d8b9adc15f','0663fee881deec1651a5b2d8b9adc15f.1',1,1735689600.0,'enc1:0324a147f4xBJM98eqXGP4PIWl/GwqZTb00fX1BaoU4=');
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
INSERT INTO "sagafsm_requests" VALUES(5,'batch','retry',1735689600.0,1735689600.0,NULL,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(6,'parent','retry',1735689600.0,1735689600.0,NULL,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(7,'stuck','retry',1735689600.0,1735689600.0,NULL,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(8,'pending','reply',1735689600.0,1735689600.0,NULL,NULL,1,'pending',NULL,'{"kind":"reply","call":"c","attempt":null,"outcome":{"kind":"succeeded"}}');
INSERT INTO "sagafsm_requests" VALUES(9,'timer','signal',1735689600.0,1738281600.0,NULL,NULL,1,'pending',NULL,'{"kind":"signal","name":"driver_found","payload":"\"d-7\"","ttl":2592000.0}');
INSERT INTO "sagafsm_requests" VALUES(11,'at pivot#close.2','signal',1735689600.0,1738281600.0,NULL,NULL,1,'accepted',NULL,'{"kind":"signal","name":"approve","payload":"null","ttl":2592000.0}');
INSERT INTO "sagafsm_requests" VALUES(14,'encrypted','signal',1735689600.0,4889289600.0,0.0,NULL,1,'pending',NULL,'enc1:0324a147S3JszHF67UYL3M2Tq+j5eTZVON+pQrWG24XaeVdk7GAvUT2x7GEvv5gBC1xIEaLs9mH3wxG76AILnThVa3R8Tw+sV4q0GOvb1UOq9cXuZFVxP7wkRPn1eoAZT0XYrjI2lfiBy3TQairc');
CREATE TABLE sagafsm_runners (id TEXT PRIMARY KEY, lease_ends REAL NOT NULL);
INSERT INTO "sagafsm_runners" VALUES('264e5d37d10a',1.79879633293801450729e+09);
CREATE TABLE sagafsm_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "sagafsm_settings" VALUES('index:["payout",1,"account"]','{"saga":["payout",1],"field":{"name":"account","keys":["account"],"strings_are":"text","default":"\"\""},"filled_after":0.0}');
INSERT INTO "sagafsm_settings" VALUES('index:["payout",1,"receipt"]','{"saga":["payout",1],"field":{"name":"receipt","keys":["receipt"],"strings_are":"text","default":"null"},"filled_after":0.0}');
INSERT INTO "sagafsm_settings" VALUES('encryption_key_ids','0324a147');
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
INSERT INTO "sqlite_sequence" VALUES('sagafsm_editions',12);
INSERT INTO "sqlite_sequence" VALUES('sagafsm_requests',14);
INSERT INTO "sqlite_sequence" VALUES('sagafsm_lock_tickets',2);
INSERT INTO "sqlite_sequence" VALUES('sagafsm_lock_checks',2);
COMMIT;
