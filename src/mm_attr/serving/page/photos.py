"""Sending a product's photo."""

from fastapi import HTTPException
from fastapi.responses import Response

from mm_attr.schema.product import Photo
from mm_attr.workflows.report.cards import jpeg, shown_photo


def photo_response(location: Photo | None) -> Response:
    if not (found := location and shown_photo(location)):
        raise HTTPException(404, "That product has no photo to show.")
    headers = {"Cache-Control": "private, max-age=600"}
    return Response(jpeg(found), headers=headers, media_type="image/jpeg")
