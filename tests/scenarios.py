"""Built training runs with known answers, for hardware that data/ has no recording of."""

from builder import Space, tpu_op


def gpu_training(steps, *, wait=30, scale=1, start_ns=None):
    """Steps of 100: input until `wait`, 5 of launching, a copy, 30 of compute, a collective, and a copy back.

    The collective runs from 10 before compute ends until 80, wherever the input leaves compute.
    """
    space = Space()
    if start_ns:
        space.plane("Task Environment", profile_start_time=start_ns)
    thread, pool = space.thread(), space.thread("pool")
    compute, other = space.stream(), space.stream(name="Stream #2(MemcpyH2D)")
    details = "regs:32 static_shared:0 dynamic_shared:0 grid:1,1,1 block:32,1,1"
    for step in range(steps):
        now, ready = 100 * step * scale, (100 * step + wait) * scale
        thread.event("train", now, 100 * scale, _r=1, step_num=step)
        thread.event("IteratorGetNextOp::DoCompute", now, wait * scale).event("FunctionRun", ready, 0, _pt=2, _p=step)
        pool.event("ExecutorState::Process", ready, 5 * scale, _ct=2, _c=step)
        work = [
            (other, "MemcpyH2D", wait + 5, 5, {"memcpy_details": "size:1000000", "tf_op": "batch:_Recv"}),
            (compute, "volta_sgemm", wait + 10, 30, {"kernel_details": details, "tf_op": "dense:MatMul"}),
            (other, "ncclAllReduce", wait + 30, 50 - wait, {"kernel_details": details, "tf_op": "sum:NcclAllReduce"}),
            (other, "MemcpyD2H", 90, 2, {"memcpy_details": "size:4", "tf_op": "loss:_Send"}),
        ]
        for place, (stream, name, start, duration, stats) in enumerate(work):
            pool.event("cuLaunch", ready + place * scale, scale / 2, correlation_id=4 * step + place + 1)
            stream.event(name, now + start * scale, duration * scale, correlation_id=4 * step + place + 1, **stats)
    return space


def tpu_training(steps, *, has_host_markers=True, infeed=(10, 30), host_wait=0, scale=1):
    """Two cores. Core 1's steps take 100 and core 0's 80: infeed, 50 of compute in a loop, and a 10 all-reduce."""
    space = Space()
    thread = space.thread()
    for step in range(steps if has_host_markers else 0):
        thread.event("train", 100 * step * scale, 40 * scale, _r=1, step_num=50 + step)
        if host_wait:
            thread.event("IteratorGetNextOp::DoCompute", 100 * step * scale, host_wait * scale)
        for core in (0, 1):
            run = {"run_id": (1 << 27) + step, "queue_id": 0, "device_ordinal": core}
            thread.event("DoEnqueueProgram", (100 * step + 30 + core) * scale, scale, **run)
    for core, waited in enumerate(infeed):
        markers, modules, ops = (space.tpu(core, name) for name in ("Steps", "XLA Modules", "XLA Ops"))
        for step in range(steps):
            now = (100 * step + 35) * scale
            markers.event(str(step), now, (80 + 20 * core) * scale)
            modules.event("jit_train(7)", now, (waited + 60) * scale, run_id=step, queue_id=0)
            if waited:
                tpu_op(ops, "infeed", now, waited * scale, "infeed")
            tpu_op(ops, "while", now + waited * scale, 50 * scale, "while")
            tpu_op(ops, "dot", now + (waited + 1) * scale, 48 * scale, flops=1000)
            tpu_op(ops, "all-reduce", now + (waited + 50) * scale, 10 * scale, "all-reduce")
    return space


KERNEL = "regs:32 grid:1,1,1 block:32,1,1"


class GpuProgram:
    """One thread that launches kernels on one GPU."""

    def __init__(self):
        self.space, self.launches = Space(), 0
        self.thread, self.stream = self.space.thread(), self.space.stream()

    def step(self, number, start, duration, name="train"):
        self.thread.event(name, start, duration, _r=1, step_num=number)
        return self

    def launch(self, at, start, duration, name="kernel", *, takes=1, thread=None, stream=None, **stats):
        self.launches += 1
        (thread or self.thread).event("cuLaunchKernel", at, takes, correlation_id=self.launches)
        details = {} if name.startswith("Memcpy") else {"kernel_details": KERNEL}
        (stream or self.stream).event(name, start, duration, correlation_id=self.launches, **details, **stats)
        return self

    def load(self, **options):
        return self.space.load(**options)
