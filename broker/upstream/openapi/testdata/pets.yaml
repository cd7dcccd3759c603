openapi: 3.0.3
info: {title: Pets, version: "1"}
paths:
  /pets:
    get:
      operationId: pets/list
      parameters:
        - {name: tags, in: query, schema: {type: array, items: &text {type: string}}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: X-Trace, in: header, schema: *text}
        - {name: X-Key, in: header, required: true, schema: *text}
        - {name: Range, in: header, schema: *text}
        - {name: theme, in: cookie, schema: *text}
    post:
      operationId: pets-add
      x-codeSamples: [{source: {$ref: sample.sh}}]
      summary: Add a pet
      requestBody:
        required: true
        content:
          application/xml: {}
          application/json:
            schema: {$ref: "#/components/schemas/Pet"}
            example: {$ref: not-a-reference.json}
      responses:
        201: {$ref: "#/components/responses/Pet"}
    trace:
      operationId: trace
  /pets/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      parameters:
        - {name: id, in: query, schema: {type: integer}}
    patch:
      operationId: rename
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding: {ids: {explode: false}}
    put:
      operationId: replace
      requestBody:
        content: {image/png: {}}
    post:
      operationId: photo
      requestBody:
        content:
          multipart/form-data:
            schema:
              properties: {note: *text, file: {type: string, format: binary}}
components:
  parameters:
    id: {name: id, in: path, required: true, schema: *text}
  responses:
    Pet:
      description: The pet.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Pet"}
  schemas:
    Pet:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {<<: *text, description: What it answers to., example: Rex}
        example: {type: string, nullable: true, enum: [2020-01-01, no]}
        parent: {$ref: "#/components/schemas/Pet"}
