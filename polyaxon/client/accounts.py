"""The routes about tokens, passwords and accounts."""

from collections.abc import Iterator
from functools import cached_property

from polyaxon.client.names import user_segment
from polyaxon.client.transport import Json, Transport


class AccountRoutes(Transport):
    def me(self) -> Json:
        return self._json("GET", "me/")

    @cached_property
    def about(self) -> Json:
        """`me`, asked once."""
        return self.me()

    def tokens(self) -> Iterator[Json]:
        return self._results("tokens/")

    def create_token(self, name: str, expires_in: str, *, credentials: tuple[str, str] | None = None) -> Json:
        """With a username and a password, the client's own token is not sent."""
        return self._json("POST", "tokens/", json={"name": name, "expires_in": expires_in}, auth=credentials)

    def revoke_token(self, token_id: int) -> None:
        self._request("DELETE", f"tokens/{token_id}/")

    def set_password(self, old: str, new: str) -> None:
        self._request("POST", "me/password/", json={"old_password": old, "new_password": new})

    def login_link(self, page: str = "/") -> Json:
        return self._json("POST", "me/login-link/", json={"next": page})

    def create_user(self, username: str, *, admin: bool = False) -> Json:
        return self._json("POST", "users/", json={"username": username, "admin": admin})

    def invite(self, username: str) -> Json:
        return self._json("POST", f"users/{user_segment(username)}/invitation/")
