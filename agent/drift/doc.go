// Package drift finds what has been changed in a Helm release's objects since
// they were applied. It guarantees that:
//
//   - It only lists and watches. It sends no write and no dry run, and keeps the
//     manifest but none of the live objects.
//   - A field has drifted only if the chart sets it, its value differs, and Helm
//     is no longer its manager. What the API server or a webhook made of Helm's
//     own write is therefore never drift, and neither is an added field.
//   - A message names objects and fields, never values, and is unchanged while
//     the facts are.
//   - While an object cannot be read, it says nothing.
package drift
