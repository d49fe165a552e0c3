"""The compose file's containers under buildah, which needs no Docker engine and pulls no image."""

import json
import shutil
import sys
from pathlib import Path

from tests.installation.real_use import run
from tests.support.places import program
from tests.support.systems import COMPOSE, Deployed

BASE = "localhost/python-stand-in"


class Images:
    """Both images, on Debian's Python in the place of the official base, from wheels in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.buildah = [program("buildah"), "--storage-driver", "vfs"]
        self.buildah += ["--root", folder / "images", "--runroot", folder / "run"]
        self._make_base()
        self._download_wheels()
        for name in ("services", "training"):
            arguments = [f"--build-arg=BASE_IMAGE={BASE}", "--build-arg=TORCH_INDEX_URL=file:///wheels/index"]
            place = [f"--volume={folder}/wheels:/wheels:ro", "--isolation=chroot", "--pull-never"]
            run(
                *self.buildah, "build", *arguments, *place, "--tag", name, "--file", f"{name}/Dockerfile", "."
            )

    def _make_base(self):
        container = run(*self.buildah, "from", "scratch").strip()
        root = Path(run(*self.buildah, "mount", container).strip())
        run(program("debootstrap"), "--variant=minbase", "--include=python3-venv", "bookworm", root)
        shutil.rmtree(root / "var/cache/apt")
        run("chroot", root, "python3", "-m", "venv", "/opt/python")
        settings = [
            "PATH=/opt/python/bin:/usr/sbin:/usr/bin",
            "PIP_INDEX_URL=file:///wheels/none",
            "PIP_FIND_LINKS=/wheels",
        ]
        run(*self.buildah, "config", *(f"--env={setting}" for setting in settings), container)
        run(*self.buildah, "commit", "--rm", container, BASE)

    def _download_wheels(self):
        """Fetch the locked versions for Debian's Python. Torch is only in an index of its own."""
        wheels, pip = self.folder / "wheels", [sys.executable, "-m", "pip", "--python", self.folder / "venv"]
        run("/usr/bin/python3", "-m", "venv", "--without-pip", self.folder / "venv")
        run(*pip, "download", "--constraint=constraints.txt", "--dest", wheels, ".[opcua,train]", "hatchling")
        (index := wheels / "index" / "torch").mkdir(parents=True)
        torch = shutil.move(next(wheels.glob("torch-*.whl")), index)
        (index / "index.html").write_text('<a href="{0}">{0}</a>'.format(Path(torch).name))

    def sizes(self):
        return {row["names"][0]: row["size"] for row in json.loads(run(*self.buildah, "images", "--json"))}


class Containers(Deployed):
    """A deployment whose own services run in their images: as their user, with no capability."""

    def __init__(self, images, services):
        super().__init__(services)
        self.buildah = images.buildah
        self._containers = {
            image: run(*self.buildah, "from", "--pull-never", image).strip()
            for image in ("services", "training")
        }
        # As Docker does, a new volume takes its owner and mode from the folder that it covers in the image.
        image_root = Path(run(*self.buildah, "mount", self._containers["services"]).strip())
        for mount in COMPOSE["init"]["volumes"]:
            inside = mount.split(":")[1].lstrip("/")
            (self.root / inside).parent.mkdir(exist_ok=True)
            run("cp", "--archive", image_root / inside, self.root / inside)

    def inside(self, name, command):
        """Return the command that runs this one in a service's container."""
        service = COMPOSE[name]
        mounts = [mount.split(":", 1)[1] for mount in service["volumes"]]
        settings = {key: self.addressed(value, name) for key, value in service["environment"].items()}
        return [
            *self.buildah,
            *("run", "--isolation=chroot", *(f"--cap-drop={which}" for which in service["cap_drop"])),
            *(f"--volume={self.root}{mount.split(':')[0]}:{mount}" for mount in mounts),
            *(f"--env={key}={value}" for key, value in settings.items()),
            self._containers[Path(service["build"]["dockerfile"]).parent.name],
            "--",
            *(self.addressed(word, name) for word in command),
        ]

    def start_container(self, name):
        if "build" not in COMPOSE[name]:
            return super().start_container(name)
        return self.spawn(name, self.inside(name, COMPOSE[name]["command"]))

    def is_healthy(self, name):
        if "build" not in COMPOSE[name]:
            return super().is_healthy(name)
        return self.succeeds(self.inside(name, self.health_check(name)))
