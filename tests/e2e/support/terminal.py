"""A real terminal for a test: a tmux server of its own, with one window."""

import shlex

from worker import tool

from simulator import wait_until


class Terminal:
    """Runs a command until a `with` block ends. The window outlives the command."""

    def __init__(self, directory, command, env, columns=100, rows=30):
        directory.mkdir()
        self._directory = directory
        self._env = env | {"LANG": "C.UTF-8", "SHELL": "/bin/sh", "TMUX": None, "NO_COLOR": None}
        (directory / "tmux.conf").write_text("set -g remain-on-exit on\nset -g status off\n")
        size = ["-x", str(columns), "-y", str(rows)]
        self._tmux("-f", "tmux.conf", "new-session", "-d", *size, shlex.join(map(str, command)))

    def _tmux(self, *arguments):
        # A relative path, since a socket's may have only 107 bytes.
        return tool("tmux", "-S", "socket", *arguments, cwd=self._directory, env=self._env)

    def text(self, *, colours=False):
        return self._tmux("capture-pane", "-p", *["-e"] * colours)

    def wait_until(self, condition, what):
        """Waits for a condition on the screen's text, and returns that text."""
        try:
            return wait_until(lambda: condition(text := self.text()) and text, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}, on this screen:\n{self.text()}") from None

    def wait_for(self, words):
        return self.wait_until(lambda text: words in text, repr(words))

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def state(self, name):
        """One of tmux's format variables."""
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._tmux("kill-server")
