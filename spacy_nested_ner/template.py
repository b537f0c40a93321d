"""Where the project template is: project.yml, configs/ and assets/sample/."""

from pathlib import Path

# The default of --vars.data, spelled so that a workflow can tell it from a path that was given.
UNSET_DATA = "./assets/sample"


def template_dir() -> Path:
    """A wheel has a copy inside the package. An editable install uses the checkout itself."""
    package = Path(__file__).parent
    return package / "_template" if (package / "_template").is_dir() else package.parent
