"""The participant's side of a saga: running its handlers, and keeping their effects safe.

local           Handlers in the runner's own process
service         Handlers as other processes see them, which `asgi` and `rabbitmq` serve
authorization   Who may call over HTTP
barrier         One effect for each step, however often and in whatever order calls arrive
"""
