"""One round of the torture test: a new data directory, nine clients, and every kind of fault."""

from kit.driver import Driver
from kit.server import Server
from kit.tape import Role
from kit.workload import Workload

ROUND = 2500  # faults
CLIENTS = 9
SETTINGS = {
    "fence_timeout": "500ms",
    "idle_worker_timeout": "50ms",
    "idle_template_timeout": "100ms",
}


async def run(programs, folder, seed, size):
    async with Server(programs, folder, **SETTINGS) as server:
        workload = Workload(server, seed)
        await workload.create_tenants()
        driver = Driver(
            workload,
            pause=0.005,
            poison=40,
            kill_worker=25,
            stop_worker=15,
            kill_template=8,
            stop_template=4,
            kill_fork_server=1,
            stop_fork_server=3,
            stop_mgd=3,
            kill_mgd=4,
            jump_clock=6,
        )
        workload.mishap_rate = 0.7
        workload.on_request = lambda: driver.random.random() < 0.6 and driver.trap_worker()

        async def go_on():
            workload.faults["worker killed at a step"] = server.tape.traps[Role.WORKER].hits
            return workload.faults.total() < size

        async with driver.running():
            await workload.run(CLIENTS, go_on)
        await workload.check()
    return {"faults": workload.faults, "requests": workload.tally}
