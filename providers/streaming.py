"""Whether to stream at one address. A stream is of use only if it shows that the reply is whole.

LiteLLM ends a stream that its backend has cut with `stop` and token counts, just like a whole one. So it is
streamed only where nothing else works.
"""

from collections.abc import Mapping

import aiohttp

from fire_tui.providers.failures import Failure
from fire_tui.providers.probe import Probe

# So many streams that end in good order with no finish reason, and none with one, show that it never comes.
_STREAMS_WITHOUT_FINISH = 3
# No proxy gives up on a silent request sooner.
_SHORTEST_TIMEOUT = 10.0
_ONLY_STREAMS = (
    *("only support stream", "only supports stream", "only supports streaming", "non streaming calls"),
    *("stream true", "stream must be", "streaming is required"),
)


class Streaming:
    def __init__(self, is_wanted: bool, probe: Probe) -> None:
        self._is_wanted, self._probe = is_wanted, probe
        self.is_forced = False  # though the server is LiteLLM
        self._has_finished = False
        self._without_finish = 0

    @property
    def is_on(self) -> bool:
        if self._probe.is_litellm:
            return self.is_forced
        return self._is_wanted and self._without_finish < _STREAMS_WITHOUT_FINISH

    def saw_finish_reason(self) -> None:
        self._has_finished = True

    def saw_no_finish_reason(self) -> None:
        self._without_finish += not self._has_finished

    def must_drop(self, headers: Mapping[str, str]) -> bool:
        """For a stream that begins. Where LiteLLM's list of models did not give it away, this does."""
        if self.is_forced or "x-litellm-version" not in headers:
            return False
        self._probe.is_litellm = True
        return True

    def is_forced_by(self, error: BaseException, seconds: float) -> bool:
        """For a request that was not streamed: a proxy gave up on its silence, or the model only streams."""
        if not (self._is_wanted and self._probe.is_litellm):
            return False
        if isinstance(error, Failure):
            only_streams = error.complaint.status == 400 and any(map(error.complaint.says, _ONLY_STREAMS))
            is_cut_off = error.may_be_a_timeout
        else:
            only_streams = False
            is_lost = isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError)
            is_cut_off = is_lost and not isinstance(error, aiohttp.ClientConnectorError)
        needs_stream = only_streams or (is_cut_off and seconds >= _SHORTEST_TIMEOUT)
        self.is_forced |= needs_stream
        return needs_stream
