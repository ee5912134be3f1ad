"""The node's lifecycle: hosting, joining, leaving and resuming, and the phase that follows from them."""

import asyncio
from collections.abc import Sequence
from functools import partial

from engine.core.errors import BadRequest, ConsoleError, Unavailable
from engine.core.state import Phase, Progress, State
from engine.mesh.roster import Sharing
from engine.services.hosting import Hosting
from engine.services.jobs import Jobs, Step
from engine.services.loaded import LoadedModels
from engine.services.membership import Membership
from engine.services.states import States
from engine.services.typed import NAME_CHARACTERS, REFERENCE_CHARACTERS, checked
from engine.services.views import Invitation, MeshModel, MeshStatus
from engine.services.wishes import Wishes

_JOINING, _LOADING = Progress(stage="joining"), Progress(stage="loading")


class Node:
    def __init__(
        self, states: States, jobs: Jobs, hosting: Hosting, loaded: LoadedModels, membership: Membership
    ) -> None:
        self.own_ports: Sequence[int] = ()
        self._states = states
        self._jobs = jobs
        self._hosting = hosting
        self._loaded = loaded
        self._membership = membership
        self._mesh = membership.mesh

    def publish(self) -> State:
        roster = self._mesh.roster
        models = tuple(model.info for model in self._loaded.offered())
        return self._states.change(
            phase=self._phase(running=bool(models or roster.mesh_id)),
            progress=self._jobs.progress,
            error=self._jobs.error,
            notices=tuple(filter(None, (*self._loaded.notices(), roster.notice))),
            model=self._hosting.plan.model,
            models=models,
            mesh_id=roster.mesh_id,
            mesh_name=roster.mesh_name or self._hosting.plan.mesh_name,
        )

    async def start(self, wishes: Wishes) -> State:
        """Take up what the last run was doing, with the changes that this start asks for."""
        steps: list[Step] = [self._mesh.resume] if self._mesh.roster.mesh_id else []
        if wishes.chat_only:
            self._membership.set_sharing(False)
            await self._hosting.note_pause(True)
        if wishes.join:
            steps.append(partial(self._mesh.join, wishes.join, share=not wishes.chat_only))
        if wishes.attach:
            steps.append(partial(self.attach, wishes.attach, wishes.attach_key, wishes.attach_context))
        model = wishes.model or self._hosting.plan.model
        if wishes.model:
            steps.append(partial(self._host, model, share=False if wishes.chat_only else None))
        elif model:
            steps.append(partial(self._hosting.resume, model))
        steps += [partial(self._hosting.resume, ref) for ref in self._hosting.plan.others if ref != model]
        if steps:
            joining = wishes.join or (self._mesh.roster.mesh_id and not model)
            self._jobs.begin(_JOINING if joining else _LOADING, partial(_each, steps))
        return self.publish()

    async def host(self, model: str, mesh_name: str = "", share: bool | None = None) -> State:
        checked(model, "model", REFERENCE_CHARACTERS)
        if mesh_name:
            checked(mesh_name, "mesh name", NAME_CHARACTERS)

        async def work() -> None:
            await self._hosting.revise(mesh_name=mesh_name.strip() or self._hosting.plan.mesh_name)
            await self._host(model, share)

        self._jobs.begin(_LOADING, work)
        return self.publish()

    async def join(self, token: str, share: bool = False, model: str = "", switch: bool = False) -> State:
        if model:
            checked(model, "model", REFERENCE_CHARACTERS)

        async def work() -> None:
            await self._mesh.join(token, share, switch)
            if model:
                await self._host(model, share)

        self._jobs.begin(_JOINING, work)
        return self.publish()

    async def invite(self, uses: int | None = None, expires_in: float | None = None) -> Invitation:
        return await self._membership.invite(uses, expires_in, self._hosting.plan.mesh_name)

    async def share(self, sharing: Sharing) -> MeshStatus:
        changed = sharing.enabled != self._mesh.roster.sharing.enabled
        self._mesh.share(sharing)
        if changed:
            await self._hosting.note_pause(not sharing.enabled)
        return await self._membership.current()

    async def load(self, ref: str) -> MeshModel:
        """Load a model beside the others. Only a download has to wait its turn."""
        if await self._hosting.find(checked(ref, "model", REFERENCE_CHARACTERS)) is None:
            download = self._jobs.begin(Progress(stage="downloading"), partial(self._hosting.fetch, ref))
            await asyncio.wait([download])
            if download.cancelled():
                raise Unavailable("The download was cancelled. Load the model again to go on with it.")
            if problem := download.result():
                # The caller is told, so the phase has nothing to report.
                self._jobs.clear_error()
                raise problem.error()
        name = await self._hosting.add(ref)
        for model in await self._membership.models():
            if model.name == name:
                return model
        raise Unavailable(f"{name} was unloaded as soon as it was ready. Load it again.")

    async def attach(self, url: str, key: str = "", context: int | None = None) -> None:
        from engine.providers import attach
        from engine.providers.server import base_url

        address = base_url(checked(url, "address", REFERENCE_CHARACTERS))
        if address.port in self.own_ports and address.host in ("127.0.0.1", "localhost"):
            raise BadRequest("That is this Mesh Console's own address. Give the other server's.")
        await self._loaded.attach(await attach(url, key, context))

    async def cancel(self) -> State:
        if await self._jobs.cancel():
            await self._hosting.keep_only_running()
        return self.publish()

    async def reset(self) -> State:
        if self._jobs.error:
            self._jobs.clear_error()
            await self._hosting.keep_only_running()
        return self.publish()

    async def leave(self) -> State:
        await self._jobs.cancel()
        await self._mesh.leave()
        await self._hosting.clear()
        return await self.reset()

    def _phase(self, running: bool) -> Phase:
        if progress := self._jobs.progress:
            return "starting" if progress.stage in ("joining", "loading") else "downloading"
        if self._jobs.error:
            return "error"
        return "running" if running else "idle"

    async def _host(self, model: str, share: bool | None) -> None:
        """Unless told, a first model is shared. A change of model, or a pause, leaves sharing as it is."""
        if share is None and not (self._hosting.plan.model or self._hosting.plan.paused):
            share = True
        if share is False:
            self._membership.set_sharing(False)
        await self._hosting.host(model)
        if share:
            self._membership.set_sharing(True)


async def _each(steps: Sequence[Step]) -> None:
    """Run every step and then raise the first failure, so that a dead invite doesn't cost the model."""
    failures = []
    for step in steps:
        try:
            await step()
        except ConsoleError as error:
            failures.append(error)
    if failures:
        raise failures[0]
