BEGIN TRANSACTION;
CREATE TABLE sagafsm_dead_letters (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    instance TEXT,
    name TEXT,
    reason TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_definitions (
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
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
    }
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
    }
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
    }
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
    }
  }
}
');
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
    owner TEXT,
    head TEXT NOT NULL,
    input TEXT NOT NULL,
    data TEXT
);
INSERT INTO "sagafsm_instances" VALUES('0663f39cbe186a8b728c4d4f32d301b9','completed','abc',1,'completed','done',4,1.79874781816944694519e+09,1.79874781817460632324e+09,NULL,NULL,'["done","completed","completed",2,1798747818.1745682,3,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663f39cbe2ae686cdb3247e9e58c638','stuck','abc',1,'stuck','after_b',7,1.79874781817516255379e+09,1.79874781818542098999e+09,NULL,NULL,'["after_b","unwinding","stuck",2,1798747818.1774905,2,false,false,{"step":"c","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"undo_b","reason":"error","details":"OSError: down"},null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663f39cbe5533dc96a4c528369a94b2','pending','abc',1,'running','after_b',4,1.79874781818598914146e+09,1.79874781818750047684e+09,4.95234781818741703033e+09,NULL,'["after_b","forward","running",2,1798747818.1869764,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663f39cbe5c53839c06b632e42bc2da','parent','Parent',1,'stuck','fanned',6,1.79874781818782687187e+09,1.79874781820582604408e+09,NULL,NULL,'["fanned","unwinding","stuck",0,1798747818.191856,2,false,false,{"step":"finish","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"},null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[1],"results":[]}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663f39cbe5c53839c06b632e42bc2da-2','parent#fan.2','child',1,'stuck','after_a',8,1.79874781818850135803e+09,1.79874781820137071609e+09,NULL,NULL,'["after_a","unwinding","stuck",2,1798747818.1907084,1,false,false,{"step":"finish","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,["parent",2,1,false],null,{"step":"undo_a","reason":"no","details":{"why":"é"}},null,null,0]','{"n":1,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":1,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663f39cbea7adc0f878ee5e7298dee4','batch','trip',1,'stuck','planned',3,1.79874781820644831657e+09,1.7987478182103395462e+09,NULL,NULL,'["planned","unwinding","stuck",0,1798747818.2064483,1,true,false,{"step":"book_car","reason":"no","details":{"why":"é"}},false,null,null,null,false,null,null,null,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"}},null,null,0]','{"city":"x","excursions":[],"needs_car":true,"tickets":[]}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663f39cbeb80dcc767b31c0da978dd4','timer','delivery',1,'running','paid',4,1.79874781821084475517e+09,1.79874781821702432632e+09,1.79874841821697473526e+09,NULL,'["paid","forward","running",0,1798747818.2169747,2,false,false,null,false,null,["no_driver",1798748418.2169747],null,false,null,null,null,null,null,null,null,0]','{"meal":"ramen","price":"14.50","driver":""}',NULL);
INSERT INTO "sagafsm_instances" VALUES('0663f39cbed0319434578c17b078f0e0','in doubt','abc',1,'running','after_b',4,1.79874781821747684479e+09,1.79874781821935606003e+09,1.79874781821929168701e+09,NULL,'["after_b","forward","running",2,1798747818.218702,3,true,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}','{"n":0,"amount":"9.90","receipt":"r-1","items":[],"results":[]}');
INSERT INTO "sagafsm_instances" VALUES('0663f39cbee762cf147ae9deb32580aa','new','abc',1,'running','start',0,1.79874781822341156006e+09,1.79874781822341156006e+09,1.79874781822341156006e+09,NULL,'["start","new","running",0,0.0,0,false,false,null,false,null,null,null,false,null,null,null,null,null,null,null,0]','{"n":0,"amount":"9.90","receipt":null,"items":[],"results":[]}',NULL);
CREATE TABLE sagafsm_journal (
    uid TEXT NOT NULL,
    revision INTEGER NOT NULL,
    page TEXT NOT NULL,
    PRIMARY KEY (uid, revision)
);
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe186a8b728c4d4f32d301b9',1,'[[[1798747818.17056,"started","start",null,0,0,null,null,null],[1798747818.17056,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe186a8b728c4d4f32d301b9',2,'[[[1798747818.1729112,"succeeded","start","a",1,1,null,null,null],[1798747818.1729112,"moved","after_a","a",0,0,null,null,null],[1798747818.1729112,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe186a8b728c4d4f32d301b9',3,'[[[1798747818.1738243,"succeeded","after_a","b",2,1,null,null,null],[1798747818.1738243,"moved","after_b","b",0,0,null,null,null],[1798747818.1738243,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe186a8b728c4d4f32d301b9',4,'[[[1798747818.1745682,"succeeded","after_b","c",3,1,null,null,null],[1798747818.1745682,"moved","done","c",0,0,null,null,null],[1798747818.1745682,"completed","done",null,0,0,null,null,null]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',1,'[[[1798747818.175247,"started","start",null,0,0,null,null,null],[1798747818.175247,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',2,'[[[1798747818.176341,"succeeded","start","a",1,1,null,null,null],[1798747818.176341,"moved","after_a","a",0,0,null,null,null],[1798747818.176341,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',3,'[[[1798747818.1774905,"succeeded","after_a","b",2,1,null,null,null],[1798747818.1774905,"moved","after_b","b",0,0,null,null,null],[1798747818.1774905,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',4,'[[[1798747818.17821,"rejected","after_b","c",3,1,"no",{"why":"é"},null],[1798747818.17821,"unwinding","after_b","c",0,0,"no",null,null],[1798747818.17821,"sent","after_b","undo_b",-2,1,null,null,null]],[[3,"c",2,2,"failed",1,1,[],null,false,null,{"step":"c","reason":"no","details":{"why":"é"}},0,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,{"step":"c","reason":"no","details":{"why":"é"}},true],[1,"b","after_a",0,2,1,null,true]],["{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',5,'[[[1798747818.1795285,"doubt","after_b","undo_b",-2,1,"error","OSError: down",null]],[[-2,"b",1,3,"backoff",1,1,[],null,true,1798747818.1795285,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',6,'[[[1798747818.1844025,"sent","after_b","undo_b",-2,2,null,null,null]],[[-2,"b",1,3,"sent",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe2ae686cdb3247e9e58c638',7,'[[[1798747818.1853719,"doubt","after_b","undo_b",-2,2,"error","OSError: down",null],[1798747818.1853719,"gave_up","after_b","undo_b",-2,2,"error",null,null],[1798747818.1853719,"stuck","after_b","undo_b",0,0,"error","OSError: down",null]],[[-2,"b",1,3,"blocked",2,2,[],null,true,null,{"step":"undo_b","reason":"error","details":"OSError: down"},0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5533dc96a4c528369a94b2',1,'[[[1798747818.186089,"started","start",null,0,0,null,null,null],[1798747818.186089,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5533dc96a4c528369a94b2',2,'[[[1798747818.1865487,"succeeded","start","a",1,1,null,null,null],[1798747818.1865487,"moved","after_a","a",0,0,null,null,null],[1798747818.1865487,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5533dc96a4c528369a94b2',3,'[[[1798747818.1869764,"succeeded","after_a","b",2,1,null,null,null],[1798747818.1869764,"moved","after_b","b",0,0,null,null,null],[1798747818.1869764,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5533dc96a4c528369a94b2',4,'[[[1798747818.1874723,"pending","after_b","c",3,1,null,null,null]],[[3,"c",2,2,"pending",1,1,[],null,false,4952347818.187417,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',1,'[[[1798747818.1878998,"started","start",null,0,0,null,null,null],[1798747818.1878998,"sent","start","begin",1,1,null,null,null]],[[1,"begin",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"begin","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',2,'[[[1798747818.1885014,"succeeded","start","begin",1,1,null,null,null],[1798747818.1885014,"moved","begun","begin",0,0,null,null,null],[1798747818.1885014,"sent","begun","fan",2,1,null,null,null]],[[1,"begin",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"fan",1,1,"pending",1,0,[],null,false,null,null,0,null,null]],[[1,"fan","begun",0,2,1,null,false]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":null,\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',1,'[[[1798747818.189562,"started","start",null,0,0,null,null,null],[1798747818.189562,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',2,'[[[1798747818.1899428,"succeeded","start","a",1,1,null,null,null],[1798747818.1899428,"moved","after_a","a",0,0,null,null,null],[1798747818.1899428,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',3,'[[[1798747818.1903014,"succeeded","after_a","b",2,1,null,null,null],[1798747818.1903014,"moved","after_b","b",0,0,null,null,null],[1798747818.1903014,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',4,'[[[1798747818.1907084,"succeeded","after_b","c",3,1,null,null,null],[1798747818.1907084,"moved","done","c",0,0,null,null,null],[1798747818.1907084,"completed","done",null,0,0,null,null,null]],[[3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',3,'[[[1798747818.191856,"succeeded","begun","fan",2,1,null,null,null],[1798747818.191856,"moved","fanned","fan",0,0,null,null,null],[1798747818.1918964,"sent","fanned","finish",3,1,null,null,null]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null],[3,"finish",2,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"finish","fanned",0,3,1,null,false]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',4,'[[[1798747818.192577,"rejected","fanned","finish",3,1,"no",{"why":"é"},null],[1798747818.192577,"unwinding","fanned","finish",0,0,"no",null,null],[1798747818.192577,"sent","fanned","fan",-2,1,null,null,null]],[[3,"finish",2,0,"failed",1,1,[],null,false,null,{"step":"finish","reason":"no","details":{"why":"é"}},0,null,null],[-2,"fan",1,null,"pending",1,0,[],null,false,null,null,0,null,null]],[[2,"finish","fanned",0,3,1,{"step":"finish","reason":"no","details":{"why":"é"}},true],[1,"fan","begun",0,2,1,null,true]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',5,'[[[1798747818.1938715,"cancel","done",null,0,0,null,null,"parent"],[1798747818.1938715,"unwinding","done","finish",0,0,"no",null,null],[1798747818.193911,"sent","done","undo_c",-3,1,null,null,null]],[[-3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,true]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',6,'[[[1798747818.1953325,"succeeded","done","undo_c",-3,1,null,null,null],[1798747818.1953325,"moved_back","after_b","c",0,0,null,null,null],[1798747818.1953325,"sent","after_b","undo_b",-2,1,null,null,null]],[[-3,"c",2,2,"done",1,1,[1],null,false,null,null,0,null,null],[-2,"b",1,3,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,true]],["{\"n\":1,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',5,'[[],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',7,'[[[1798747818.1972003,"succeeded","after_b","undo_b",-2,1,null,null,null],[1798747818.1972003,"moved_back","after_a","b",0,0,null,null,null],[1798747818.1972003,"sent","after_a","undo_a",-1,1,null,null,null]],[[-2,"b",1,3,"done",1,1,[1],null,false,null,null,0,null,null],[-1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,true]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da-2',8,'[[[1798747818.2011666,"rejected","after_a","undo_a",-1,1,"no",{"why":"é"},null],[1798747818.2011666,"stuck","after_a","undo_a",0,0,"no",{"why":"é"},null]],[[-1,"a",0,0,"blocked",1,1,[],null,false,null,{"step":"undo_a","reason":"no","details":{"why":"é"}},0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbe5c53839c06b632e42bc2da',6,'[[[1798747818.2057934,"stuck","fanned","fan",0,0,"child_stuck","parent#fan.2",null]],[[2,"fan",1,1,"done",1,0,[1],2,false,null,null,0,null,{"step":"fan","reason":"child_stuck","details":"parent#fan.2"}]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbea7adc0f878ee5e7298dee4',1,'[[[1798747818.2072003,"started","planned",null,0,0,null,null,null],[1798747818.2072003,"sent","planned","book_flight",1,1,null,null,null],[1798747818.2072003,"sent","planned","book_hotel",2,1,null,null,null],[1798747818.2072003,"sent","planned","book_car",3,1,null,null,null]],[[1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[3,"book_car",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"book_everything","planned",0,1,3,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbea7adc0f878ee5e7298dee4',2,'[[[1798747818.209435,"succeeded","planned","book_flight",1,1,null,null,null],[1798747818.2094994,"rejected","planned","book_car",3,1,"no",{"why":"é"},null],[1798747818.209534,"succeeded","planned","book_hotel",2,1,null,null,null],[1798747818.209534,"unwinding","planned","book_car",0,0,"no",null,null],[1798747818.209534,"sent","planned","cancel_hotel",-2,1,null,null,null],[1798747818.209534,"sent","planned","cancel_flight",-1,1,null,null,null]],[[1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[3,"book_car",0,0,"failed",1,1,[],null,false,null,{"step":"book_car","reason":"no","details":{"why":"é"}},0,null,null],[2,"book_hotel",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[-2,"book_hotel",0,0,"sent",1,1,[],null,false,null,null,0,null,null],[-1,"book_flight",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"book_everything","planned",0,1,3,{"step":"book_car","reason":"no","details":{"why":"é"}},true]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbea7adc0f878ee5e7298dee4',3,'[[[1798747818.2102969,"rejected","planned","cancel_hotel",-2,1,"no",{"why":"é"},null],[1798747818.2102969,"stuck","planned","cancel_hotel",0,0,"no",{"why":"é"},null],[1798747818.210325,"succeeded","planned","cancel_flight",-1,1,null,null,null]],[[-2,"book_hotel",0,0,"blocked",1,1,[],null,false,null,{"step":"cancel_hotel","reason":"no","details":{"why":"é"}},0,null,null],[-1,"book_flight",0,0,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbeb80dcc767b31c0da978dd4',1,'[[],[],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbeb80dcc767b31c0da978dd4',2,'[[[1798747818.2129352,"started","ordered",null,0,0,null,null,null],[1798747818.2129352,"sent","ordered","accept_order",1,1,null,null,null]],[[1,"accept_order",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"accept_order","ordered",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbeb80dcc767b31c0da978dd4',3,'[[[1798747818.2163548,"succeeded","ordered","accept_order",1,1,null,null,null],[1798747818.2163548,"moved","accepted","accept_order",0,0,null,null,null],[1798747818.2163548,"sent","accepted","take_payment",2,1,null,null,null]],[[1,"accept_order",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"take_payment",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"take_payment","accepted",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbeb80dcc767b31c0da978dd4',4,'[[[1798747818.2169747,"succeeded","accepted","take_payment",2,1,null,null,null],[1798747818.2169747,"moved","paid","take_payment",0,0,null,null,null]],[[2,"take_payment",1,0,"done",1,1,[1],null,false,null,null,0,null,null]],[],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbed0319434578c17b078f0e0',1,'[[[1798747818.217552,"started","start",null,0,0,null,null,null],[1798747818.217552,"sent","start","a",1,1,null,null,null]],[[1,"a",0,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[0,"a","start",0,1,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbed0319434578c17b078f0e0',2,'[[[1798747818.218218,"succeeded","start","a",1,1,null,null,null],[1798747818.218218,"moved","after_a","a",0,0,null,null,null],[1798747818.218218,"sent","after_a","b",2,1,null,null,null]],[[1,"a",0,0,"done",1,1,[1],null,false,null,null,0,null,null],[2,"b",1,0,"sent",1,1,[],null,false,null,null,0,null,null]],[[1,"b","after_a",0,2,1,null,false]],[],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbed0319434578c17b078f0e0',3,'[[[1798747818.218702,"succeeded","after_a","b",2,1,null,null,null],[1798747818.218702,"moved","after_b","b",0,0,null,null,null],[1798747818.218702,"sent","after_b","c",3,1,null,null,null]],[[2,"b",1,0,"done",1,1,[1],1,false,null,null,0,null,null],[3,"c",2,2,"sent",1,1,[],null,false,null,null,0,null,null]],[[2,"c","after_b",2,3,1,null,false]],["\"r-1\"","{\"n\":0,\"amount\":\"9.90\",\"receipt\":\"r-1\",\"items\":[],\"results\":[]}"],[]]');
INSERT INTO "sagafsm_journal" VALUES('0663f39cbed0319434578c17b078f0e0',4,'[[[1798747818.2192917,"doubt","after_b","c",3,1,"shutdown",null,null]],[[3,"c",2,2,"queued",1,0,[],null,true,null,null,0,null,null]],[],[],[]]');
CREATE TABLE sagafsm_meta (version INTEGER NOT NULL, identity TEXT NOT NULL);
INSERT INTO "sagafsm_meta" VALUES(1,'1048f9b8681e9491ad94e63b70ba853b');
CREATE TABLE sagafsm_outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT,
    body TEXT NOT NULL
);
CREATE TABLE sagafsm_parts (
    uid TEXT NOT NULL,
    revision INTEGER NOT NULL,
    part INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, revision, part)
);
CREATE TABLE sagafsm_peer (one INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE sagafsm_received (uid TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE sagafsm_requests (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    instance TEXT NOT NULL,
    kind TEXT NOT NULL,
    sent REAL NOT NULL,
    expires REAL NOT NULL,
    due REAL,
    token TEXT,
    keep BOOLEAN NOT NULL,
    verdict TEXT NOT NULL DEFAULT 'pending',
    reason TEXT,
    body TEXT NOT NULL
);
INSERT INTO "sagafsm_requests" VALUES(5,'batch','retry',1.79874781822459101677e+09,1.79874781822459101677e+09,0.0,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(6,'parent','retry',1.79874781822487735748e+09,1.79874781822487735748e+09,0.0,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(7,'stuck','retry',1.79874781822504019737e+09,1.79874781822504019737e+09,0.0,NULL,1,'pending',NULL,'{"kind":"retry"}');
INSERT INTO "sagafsm_requests" VALUES(8,'pending','reply',1798747818.22542,1798747818.22542,0.0,NULL,1,'pending',NULL,'{"kind":"reply","call":"c","attempt":null,"outcome":{"kind":"succeeded"}}');
INSERT INTO "sagafsm_requests" VALUES(9,'timer','signal',1.79874781822565102577e+09,1.80133981822565102577e+09,0.0,NULL,1,'pending',NULL,'{"kind":"signal","name":"driver_found","payload":"\"d-7\"","ttl":2592000.0}');
CREATE TABLE sagafsm_runners (id TEXT PRIMARY KEY, expires REAL NOT NULL);
INSERT INTO "sagafsm_runners" VALUES('f19180666198',1.79874781721999549866e+09);
CREATE INDEX sagafsm_due ON sagafsm_instances (saga, version, due) WHERE due IS NOT NULL;
CREATE INDEX sagafsm_owned ON sagafsm_instances (owner) WHERE owner IS NOT NULL;
CREATE INDEX sagafsm_live ON sagafsm_instances (status, saga, version, uid)
    WHERE status <> 'completed' AND status <> 'compensated';
CREATE INDEX sagafsm_addressed ON sagafsm_requests (instance, verdict);
CREATE UNIQUE INDEX sagafsm_token ON sagafsm_requests (instance, token) WHERE token IS NOT NULL;
CREATE INDEX sagafsm_unrouted ON sagafsm_requests (due) WHERE due IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sagafsm_requests',9);
COMMIT;
