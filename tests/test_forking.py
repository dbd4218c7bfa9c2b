import os
import signal
import threading

import pytest

import rulewright as rw


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_worker_forked_during_a_reload_can_reload(tmp_path):
    with rw.KnowledgeBase(tmp_path / "a.kb") as kb:
        kb.add('attribute x: number. decision y first { if x > 0 then "a". }')
    engine, done = rw.Engine(tmp_path / "a.kb"), threading.Event()

    def reload_until_done():
        while not done.is_set():
            engine.reload()

    thread = threading.Thread(target=reload_until_done)
    thread.start()
    try:
        for _ in range(15):
            done.wait(0.01)
            if not (child := os.fork()):
                status = 1
                try:
                    signal.alarm(20)
                    engine.reload()
                    status = int(engine.decide({"x": 1})["y"] != "a")
                finally:
                    os._exit(status)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
