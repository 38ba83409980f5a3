import asyncio
import socket

import pytest
import uvloop

from moorage.runtime.process import report_loop_error


def test_a_connection_that_closed_under_its_tls_layer_is_no_error_but_any_other_is(caplog):
    async def main():
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        with theirs:
            transport, _ = await loop.create_connection(asyncio.Protocol, sock=ours)
            transport.abort()
            await asyncio.sleep(0)
            with pytest.raises(RuntimeError) as closed:
                transport.write(b"late")
        for message, error in (
            ("Fatal error on SSL protocol", closed.value),
            ("Fatal error on SSL protocol", RuntimeError("a fault")),
            ("Task exception was never retrieved", closed.value),
        ):
            caplog.clear()
            report_loop_error(loop, {"message": message, "exception": error})
            logged.append([record.levelname for record in caplog.records])

    logged = []
    uvloop.run(main())

    assert logged == [[], ["ERROR"], ["ERROR"]]
