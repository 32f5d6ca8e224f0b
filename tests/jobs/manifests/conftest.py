import pytest

REQUIRED = {
    "name": "resnet",
    "framework": "tensorflow",
    "image": "registry.example.com/train:1.0",
    "nfs_server": "192.0.2.50",
    "code_path": "/export/code",
    "data_path": "/export/data",
    "output_path": "/export/output",
    "script": "train.py",
}


@pytest.fixture
def job(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*more, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in (REQUIRED | options).items()]
        return cli("job", *flags, *more)

    return run
