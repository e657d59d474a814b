"""Imports PyTorch once, and forks a Python for each request from ask.py, before CUDA starts.

Python loads this module ahead of its script. Only a forked child returns from it, so the script
then runs with no frame of ours on its stack.
"""

import ctypes
import importlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

PR_SET_PDEATHSIG = 1


def rewrite_command_line(words):
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    start, end = int(fields[45]), int(fields[46])
    text = "\0".join(words).encode()
    assert len(text) < end - start, "the server's own command line is too short"
    ctypes.memmove(start, text.ljust(end - start, b"\0"), end - start)


def become(request, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv[:] = request["arguments"]
    rewrite_command_line(["python", *sys.argv])


def attend(connection):
    message, streams, _, _ = socket.recv_fds(connection, 2**18, 3)
    child = os.fork()
    if child == 0:
        connection.close()
        return become(json.loads(message), streams)
    connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def serve(listener):
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    for name in os.environ["WARM_IMPORTS"].split():
        importlib.import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return attend(connection)
        connection.close()


serve(socket.socket(fileno=int(os.environ["WARM_LISTENER"])))
