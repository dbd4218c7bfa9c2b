"""An Engine inside a web application of your own. For a whole service, use `rulewright serve`.

Usage: RULES=loans.kb uvicorn service:app --app-dir examples

It has no authentication, so keep it behind your own.
"""

import os
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Response

import rulewright as rw


def create_app(rules: str | Path) -> FastAPI:
    """A service that decides by the rules in a rules file or a knowledge base."""
    engine = rw.Engine(rules)  # One Engine serves every thread.
    app = FastAPI(title="Loan decisions")

    @app.post("/decide")
    def decide(applicant: dict[str, Any], response: Response, explain: bool = False) -> dict[str, Any]:
        """Each decision with its rule. An invalid applicant gets status 422 and a `problem`."""
        result = engine.decide(applicant)
        if result.problem:
            response.status_code = 422
        return result.to_dict() | ({"explanation": result.explain()} if explain else {})

    @app.post("/reload")
    def reload() -> dict[str, str]:
        """Take up the file as it is now. If it is faulty, the rules in use stay in use."""
        try:
            engine.reload()
        except rw.Error as error:
            raise HTTPException(409, str(error)) from error
        return {"version": engine.rulebook.version}

    return app


app = create_app(os.environ.get("RULES") or Path(__file__).with_name("service.rules"))
