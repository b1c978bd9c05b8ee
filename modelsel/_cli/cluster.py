"""`modelsel fit --scheduler`: reaching a Dask cluster, and what can be fitted on one."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import attrs

from modelsel._cli.settings import Settings
from modelsel._cli.terminal import remark
from modelsel._files.roles import Roles
from modelsel._interfaces.errors import InputError
from modelsel._models.linear import Linear
from modelsel._objective.chunked.dataset import require_sums
from modelsel._problem.checks import check_chunked

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 10


def for_cluster(settings: Settings, roles: Roles) -> Settings:
    """Make a model that the user has not named a linear one, and refuse what needs all rows in one place."""
    alternative = "Or fit a sample of the rows, such as one part, without --scheduler."
    if roles.loss is not None:
        check_chunked(roles.loss)
    if roles.time or roles.time_order:
        raise InputError(f"Validating in time order needs all rows in one place. Use --group. {alternative}")
    refusal = InputError(
        f"This model needs all rows in one place. With --scheduler, pass --model linear or --terms. {alternative}"
    )
    if settings.candidates is not None:
        raise refusal
    try:
        require_sums(settings.model or Linear(), 1)
    except InputError as error:
        raise refusal from error
    if settings.is_default:
        remark("With --scheduler the model is linear. For curves, pass --terms auto.")
    return attrs.evolve(settings, model=settings.model or Linear())


@contextmanager
def connected(scheduler: str, n_jobs: int | None) -> Iterator[None]:
    """Make Dask compute on this cluster for a while. A local one listens on the loopback address alone."""
    try:
        from dask import config
        from dask.system import CPU_COUNT
        from distributed import Client, KilledWorker, LocalCluster
    except ImportError as error:
        raise InputError("--scheduler needs an extra: install 'modelsel[dask]'.") from error
    with ExitStack() as stack:
        if scheduler == "local":
            cluster = LocalCluster(
                n_workers=n_jobs if n_jobs and n_jobs > 0 else CPU_COUNT,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            # As the default, a client that fails to connect would stay, and later work would wait for it.
            client = stack.enter_context(Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler}. Pass the address of one that runs, such as "
                "tcp://HOST:8786, or --scheduler local."
            ) from error
        stack.enter_context(config.set(scheduler=client))
        if not client.nthreads():
            remark(f"The scheduler at {scheduler} has no workers yet. The fit waits for one.")
        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "Each worker that took on one of the tasks was lost, perhaps for lack of memory. Cut the table into "
                "smaller parts, or give each worker more memory, as fewer --jobs do on a local cluster."
            ) from error
