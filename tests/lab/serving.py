import threading


class Serving:
    """For a socketserver, which then serves in a thread for as long as its `with` block lasts."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
