"""Create projects and users in the sandbox's Keystone."""

from collections import abc

from tools.sandbox import control_plane


class Identities(control_plane.ControlPlane):
    def create_project(self, name: str) -> str:
        return self._create('project', name=name, domain_id='default')

    def delete_project(self, project: str) -> None:
        self.keystone.delete(f'/projects/{project}')

    def create_user(
        self,
        name: str,
        password: str,
        project_roles: abc.Mapping[str, str] | None = None,
        system_role: str | None = None,
    ) -> str:
        user = self._create(
            'user', name=name, password=password, domain_id='default'
        )
        for project, role in (project_roles or {}).items():
            self.keystone.put(self._grant(f'/projects/{project}', user, role))
        if system_role:
            self.keystone.put(self._grant('/system', user, system_role))
        return user

    def _create(self, kind: str, **fields: str) -> str:
        reply = self.keystone.post(f'/{kind}s', json={kind: fields})
        return str(reply.json()[kind]['id'])

    def _grant(self, target: str, user: str, role: str) -> str:
        """Return the path of a role assignment; create the role if need be."""
        reply = self.keystone.get('/roles', params={'name': role})
        found = reply.json()['roles']
        role_id = found[0]['id'] if found else self._create('role', name=role)
        return f'{target}/users/{user}/roles/{role_id}'
