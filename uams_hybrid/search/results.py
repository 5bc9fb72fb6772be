from uams_hybrid.search.documents import DocumentHit as DocumentHit  # MOVED
from uams_hybrid.search.hits import Hit as Hit  # MOVED
from uams_hybrid.search.hits import Reminder as Reminder  # MOVED
from uams_hybrid.search.hits import SearchResult as SearchResult  # MOVED
