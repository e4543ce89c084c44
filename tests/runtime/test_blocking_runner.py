"""The runner for code that has no event loop."""

import os
import signal

import pytest

from sagafsm import (
    BlockingRunner,
    Client,
    SagaError,
)
from tests.support.sagas import Data, Recorder, abc

Abc = abc()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_blocking_runner_says_so_after_a_fork_and_does_not_hang(tmp_path):
    with BlockingRunner([Abc], {"p": Recorder()}, tmp_path / "sagas.db") as runner:
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(5)
            try:
                runner.run(Abc, Data())
            except SagaError as error:
                runner.close()
                os._exit(0 if "fork" in str(error) else 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert runner.run(Abc, Data()).status == "completed"


def test_it_has_every_method_of_a_client():
    methods = {name for name in dir(Client) if not name.startswith("_")}
    assert methods - set(vars(BlockingRunner)) == {"know"}  # Only a runner calls that.
