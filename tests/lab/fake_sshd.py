"""A fake SSH server, for the habits of devices' servers that OpenSSH cannot be given."""

import socket
from threading import Event, Thread

import paramiko
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, MSG_SERVICE_REQUEST


class FakeSshd:
    """It asks `challenges` one at a time, and like Cisco's it hangs up on a second service request."""

    def __init__(self, methods, *, password=None, challenges=(), lets_anyone_in=False):
        self.methods, self.password, self.lets_anyone_in = methods, password, lets_anyone_in
        self.challenges = dict(challenges)
        self.heard = []
        self._key = paramiko.ECDSAKey.generate()
        self._sessions = []

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        for session in self._sessions:
            session.close()

    def _serve(self):
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            session = paramiko.Transport(connection)
            self._sessions.append(session)
            _take_one_service_request(session)
            session.add_server_key(self._key)
            session.start_server(Event(), _Gate(self))


def _take_one_service_request(session):
    def first(message):
        session._handler_table[MSG_SERVICE_REQUEST] = lambda _: session.close()
        session.auth_handler._parse_service_request(message)

    session._handler_table[MSG_SERVICE_REQUEST] = first


class _Gate(paramiko.ServerInterface):
    def __init__(self, fake):
        self._fake = fake

    def get_allowed_auths(self, username):
        return self._fake.methods

    def check_auth_none(self, username):
        return AUTH_SUCCESSFUL if self._fake.lets_anyone_in else AUTH_FAILED

    def check_auth_password(self, username, password):
        self._fake.heard.append(("password", password))
        return AUTH_SUCCESSFUL if password == self._fake.password else AUTH_FAILED

    def check_auth_interactive(self, username, submethods):
        self._unasked = list(self._fake.challenges)
        return self._ask() if self._unasked else AUTH_FAILED

    def check_auth_interactive_response(self, responses):
        question = self._unasked.pop(0)
        self._fake.heard.append((question, *responses))
        if responses != [self._fake.challenges[question]]:
            return AUTH_FAILED
        return self._ask() if self._unasked else AUTH_SUCCESSFUL

    def _ask(self):
        return paramiko.InteractiveQuery("", "Authorized use only.", (self._unasked[0], False))
