"""Every route's example works when a user presses Execute, going down the page of a fresh server."""

import json


def first_example(holder):
    schema = holder.get("schema", {})
    named = [example["value"] for example in holder.get("examples", {}).values()]
    given = [holder["example"]] if "example" in holder else []
    return next(iter([*given, *named, *schema.get("examples", [])]), None)


def execute(client, method, path, operation):
    query, options = {}, {}
    for parameter in operation.get("parameters", []):
        value = first_example(parameter)
        assert value is not None or not parameter.get("required"), (path, parameter["name"])
        if parameter["in"] == "path":
            path = path.replace(f"{{{parameter['name']}}}", str(value))
        elif value is not None:
            query[parameter["name"]] = value
    if body := operation.get("requestBody"):
        media_type, content = next(iter(body["content"].items()))
        example = first_example(content)
        assert example is not None or not body.get("required"), path
        if example is not None:
            text = example if isinstance(example, str) else json.dumps(example)
            options = {"content": text, "headers": {"content-type": media_type}}
    return client.request(method, path, params=query, **options)


def test_every_example_works(client):
    document = client.get("/openapi.json").json()
    failures = {
        path: response.json()["detail"]
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if not (response := execute(client, method, path, operation)).is_success
    }
    # A fresh server has nothing to roll back to, and says so.
    assert "No version was active before" in failures.pop("/v1/models/{kind}/{name}/rollback")
    assert failures == {}
