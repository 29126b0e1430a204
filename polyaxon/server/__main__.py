import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from polyaxon.server.ops.doctor import command as doctor


def main() -> None:
    if sys.argv[1:2] == ["doctor"]:
        doctor.main(sys.argv[2:])
    if sys.argv[1:2] in (["backup"], ["restore"]):
        from polyaxon.server.ops.backup import command as backup  # it loads PostgreSQL's driver

        backup.main(sys.argv[1:])
        return
    try:
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
