import pickle

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import rulewright as rw
from examples.make_loans import make_loans

LOANS = make_loans(400)
X, Y = LOANS.drop(columns="status"), LOANS["status"]


@parametrize_with_checks([rw.RuleClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("RuleClassifier", rw.RuleClassifier())


def test_it_answers_as_the_engine_does():
    model = pickle.loads(pickle.dumps(rw.RuleClassifier(costs={"defaulted": 3}, exclude=["debt"]).fit(X, Y)))
    decided = rw.Engine(model.rulebook_).decide_frame(X)
    assert "debt" not in model.rulebook_.attributes and list(model.predict(X)) == list(decided["status"])
    own = model.predict_proba(X)[np.arange(len(X)), np.searchsorted(model.classes_, model.predict(X))]
    assert own == pytest.approx(decided["status_confidence"].to_numpy(float))


def test_a_gap_or_an_unseen_value_fails_each_test_with_a_warning():
    model = rw.RuleClassifier().fit(X, X.housing == "rent")
    assert 'housing = "rent"' in str(model.rulebook_)
    with pytest.warns(UserWarning, match='2 of 3 rows are guesses.*row 2.*"boat" is not a value'):
        assert list(model.predict(X[:3].assign(housing=["rent", "boat", None]))) == [True, False, False]


@pytest.mark.parametrize(("age", "expected"), [(np.nan, False), (-1, False), (99999, True), ("old", False)])
def test_a_row_that_the_engine_refuses_is_labelled_with_a_warning(age, expected):
    model, rows = rw.RuleClassifier().fit(X, X.age >= 30), X[:2].assign(age=[40, age])
    assert rw.Engine(model.rulebook_).decide_frame(rows).problem.notna().tolist() == [False, True]
    with pytest.warns(UserWarning, match=r"row 2.*age"):
        assert model.predict(rows).tolist() == [True, expected]


@pytest.mark.filterwarnings("error")
def test_a_fraction_is_taken_for_a_whole_number():
    model = rw.RuleClassifier().fit(X, X.age >= 30)
    assert list(model.predict(X[:2].assign(age=[40.5, 20]))) == [True, False]


def test_it_works_in_a_pipeline_in_a_grid_search():
    coder = make_column_transformer((OneHotEncoder(), ["employment"]), ("passthrough", ["debt", "late_payments"]))
    search = GridSearchCV(
        make_pipeline(coder, rw.RuleClassifier()), {"ruleclassifier__max_terms": [1, 5]}, cv=2, scoring="roc_auc"
    ).fit(X, Y)
    assert search.best_params_ == {"ruleclassifier__max_terms": 5} and search.best_score_ > 0.65


@pytest.mark.parametrize("settings", [3, {"seed": 1}])
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(rw.Error, match="settings"):
        rw.RuleClassifier(settings=settings).fit(X, Y)
