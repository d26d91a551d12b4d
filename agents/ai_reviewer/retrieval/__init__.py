"""Team knowledge for a review: runbooks, decision records, postmortems, and past fixes of the touched code."""

from agents.ai_reviewer.retrieval.options import RetrievalOptions as RetrievalOptions
from agents.ai_reviewer.retrieval.search import Passage as Passage
from agents.ai_reviewer.retrieval.search import Retrieved as Retrieved
from agents.ai_reviewer.retrieval.search import retrieve as retrieve
