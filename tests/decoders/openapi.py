"""Writes docs/openapi.json from the cloud's routes and its message types.

    PYTHONPATH=tests python -m decoders.openapi

test_api.py holds this table to a running server: its routes, their roles and their types.
"""

import json
from typing import NamedTuple

import msgspec

from hushmeter_core import answer, billing, catalogue, handoff, plan, series
from hushmeter_core.lattice import wire
from hushmeter_core.messages import MEDIA_TYPE
from hushmeter_core.multikey import comparison, petitions
from support.homes import ROOT

PATH = ROOT / "docs/openapi.json"
ROLES = ("gateway", "statistics", "billing", "operator")


class Operation(NamedTuple):
    summary: str
    roles: str
    request: type | None
    response: object
    flag: str = ""


OPERATIONS = {
    "POST /v1/batches": Operation(
        "Store seeds, blocks and folds", "gateway", handoff.Batch, handoff.BatchReceipt
    ),
    "POST /v1/claims": Operation(
        "Claim cohorts and meters, and declare channels", "gateway", handoff.Claim, handoff.Declared
    ),
    "POST /v1/holdings": Operation(
        "List the labels of meters", "gateway", handoff.HoldingsRequest, handoff.Holdings
    ),
    "GET /v1/catalogue": Operation(
        "List policy, channels, cohorts and series",
        "statistics",
        None,
        catalogue.Catalogue,
        "meters",
    ),
    "POST /v1/queries": Operation(
        "Evaluate a plan. The answer is a stream of items, each a u32 length and an envelope",
        "statistics",
        plan.Plan,
        answer.AnswerItem,
    ),
    "POST /v1/forecasts": Operation(
        "Estimate what a plan's products would take without the lattice evaluator",
        "statistics",
        plan.Plan,
        answer.Forecast,
    ),
    "POST /v1/lifts": Operation(
        "Hand in the lattice keys and masks that an answer wanted",
        "statistics",
        wire.Upload,
        wire.Lifted,
    ),
    "POST /v1/openings": Operation(
        "Open held multi-key answers to the homes, or start asking for their consent",
        "statistics",
        petitions.Petition,
        petitions.Verdict,
    ),
    "POST /v1/openings/verdict": Operation(
        "Fetch what came of asking the homes, or withdraw the request",
        "statistics",
        petitions.Enquiry,
        petitions.Verdict,
    ),
    "POST /v1/comparisons": Operation(
        "Give each home of a cohort its own total, the cohort's and its rank, under its own key",
        "statistics",
        comparison.ComparisonRequest,
        comparison.Standings,
    ),
    "POST /v1/consents": Operation(
        "Hand in meters' answers, and fetch the requests that they have yet to answer",
        "gateway",
        petitions.Replies,
        petitions.Canvasses,
    ),
    "POST /v1/seeds": Operation(
        "Fetch sealed seeds", "statistics billing", catalogue.SeedRequest, catalogue.SeedPage
    ),
    "GET /v1/series": Operation("List the series", "operator", None, series.SeriesList),
    "POST /v1/series": Operation(
        "Add to a series", "operator", series.SeriesAddition, series.SeriesReceipt
    ),
    "POST /v1/series/content": Operation(
        "Fetch a series' slots, and its values if they are public",
        "statistics billing operator",
        series.SeriesRequest,
        series.SeriesContent,
    ),
    "POST /v1/bills": Operation(
        "Issue or fetch a page of bills", "billing", billing.BillRequest, billing.BillPage
    ),
    "GET /v1/periods": Operation("List the billing periods", "operator", None, billing.PeriodList),
    "POST /v1/periods": Operation(
        "Define, close or remove a period", "operator", billing.PeriodChange, billing.PeriodList
    ),
    "POST /v1/assignments": Operation(
        "Put meters on a tariff", "operator", billing.Assignment, billing.AssignmentReceipt
    ),
}
OPEN_ROUTES = {"/health": "Whether the cloud is alive"}

REFUSALS = {
    400: "The request is malformed, or cannot be carried out",
    401: "The token is unknown or revoked",
    403: "The role or the disclosure policy forbids it",
    408: "The body came too slowly",
    409: "The request was made under another master key",
    413: "The body is over its limit",
    429: "Too many requests: see Retry-After",
    503: "The store cannot be used",
}
_ABOUT = (
    f"A body of type {MEDIA_TYPE} is MessagePack in the envelope of docs/protocol.md. The schemas "
    "show it as JSON: what they give as base64 is binary there, and a map's integer keys are "
    "integers. A token has one role, and an operation's security lists the roles that it takes."
)


def describe():
    kinds = [k for o in OPERATIONS.values() for k in (o.request, o.response) if k] + [
        answer.Failure
    ]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    schema_of = dict(zip(kinds, references, strict=True))

    def content(kind, media_type=MEDIA_TYPE):
        return {"content": {media_type: {"schema": schema_of[kind]}}}

    refusals = {str(code): {"$ref": f"#/components/responses/{code}"} for code in REFUSALS}
    paths = {}
    for route, operation in OPERATIONS.items():
        method, path = route.split()
        done = {"description": "Done", **content(operation.response)}
        entry = paths.setdefault(path, {})[method.lower()] = {
            "summary": operation.summary,
            "security": [{role: []} for role in operation.roles.split()],
            "responses": {"200": done, **refusals},
        }
        if operation.request:
            entry["requestBody"] = {"required": True, **content(operation.request)}
        if operation.flag:
            flag = {"name": operation.flag, "in": "query", "schema": {"type": "string"}}
            entry["parameters"] = [flag]
    for path, summary in OPEN_ROUTES.items():
        responses = {"200": {"description": "It is"}, "429": refusals["429"]}
        paths[path] = {"get": {"summary": summary, "responses": responses}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "The hushmeter cloud", "version": "1", "description": _ABOUT},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {
                str(code): {"description": text, **content(answer.Failure, "application/json")}
                for code, text in REFUSALS.items()
            },
            "securitySchemes": {role: {"type": "http", "scheme": "bearer"} for role in ROLES},
        },
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(describe(), indent=1) + "\n")
