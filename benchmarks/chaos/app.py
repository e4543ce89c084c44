"""The app that a chaos run's processes load. `deployments` sets its variables."""

import os
from pathlib import Path

from benchmarks.chaos import transfers
from benchmarks.chaos.orders import OrderSaga
from benchmarks.chaos.services import handlers_for

sagas = [OrderSaga, transfers.TransferSaga] if os.environ["CHAOS_HAS_RUNNERS"] else [OrderSaga]
handlers = handlers_for(os.environ["CHAOS_DATABASES"], Path(os.environ["CHAOS_FOLDER"]))
participants = dict.fromkeys(handlers, os.environ["CHAOS_BROKER"])
