from uams_hybrid.store.entries import CREATED_KEYS as CREATED_KEYS  # MOVED
from uams_hybrid.store.entries import import_digest as import_digest  # MOVED
from uams_hybrid.store.entries import stored_fields as stored_fields  # MOVED
from uams_hybrid.store.entries import word_field as word_field  # MOVED
from uams_hybrid.store.frontmatter import list_field as list_field  # MOVED
from uams_hybrid.store.frontmatter import split_tags as split_tags  # MOVED
from uams_hybrid.store.frontmatter import tags_field as tags_field  # MOVED
from uams_hybrid.store.frontmatter import text_field as text_field  # MOVED
