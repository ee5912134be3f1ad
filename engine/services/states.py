"""The feed of `State` snapshots, to which the node and the chats each contribute their fields."""

from engine.core.feed import Feed
from engine.core.state import State


class States(Feed[State]):
    def __init__(self) -> None:
        super().__init__(State())

    def change(self, **fields: object) -> State:
        """Publish an event, unless the fields are as they were."""
        if any(getattr(self.latest, name) != value for name, value in fields.items()):
            self.publish(self.latest.model_copy(update={**fields, "event": self.number + 1}))
        return self.latest

    def change_chats(self, **fields: object) -> None:
        self.change(**fields, chats_event=self.number + 1)
