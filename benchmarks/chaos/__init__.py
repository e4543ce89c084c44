"""The chaos run: orders flow through real processes and servers, while those are maltreated.

`orders` has the saga, `services` its participants, and `app` joins them for sagafsm's commands.
`transfers` has a saga with a lock, which runs beside the orders where there are runners.
`deployments` starts those commands, `shop` places and follows the orders, and `blows` makes the
trouble and judges its effect. `run` deals the blows, and `judge` reads the services' tables at the
end.
"""
