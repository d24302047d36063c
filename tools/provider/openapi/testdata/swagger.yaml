swagger: "2.0"
info: {title: Swagger's own ways, version: "1"}
host: old.example
basePath: /v1
paths:
  /lists/{ids}:
    get:
      operationId: lists
      parameters:
        - {name: ids, in: path, required: true, type: array, items: {type: integer}}
        - {name: csv, in: query, type: array, items: {type: integer}}
        - {name: ssv, in: query, type: array, collectionFormat: ssv, items: {type: integer}}
        - {name: tsv, in: query, type: array, collectionFormat: tsv, items: {type: integer}}
        - {name: pipes, in: query, type: array, collectionFormat: pipes, items: {type: integer}}
        - {name: multi, in: query, type: array, collectionFormat: multi, items: {type: integer}}
      responses: {200: {description: Done}}
  /pets:
    post:
      operationId: addPet
      consumes: [application/xml, application/json]
      parameters: [{name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}]
      responses: {200: {description: Done}}
    put:
      operationId: tagPets
      consumes: [application/x-www-form-urlencoded]
      parameters: [{name: tags, in: formData, required: true, type: array, items: {type: string}}]
      responses: {200: {description: Done}}
  /photo:
    post:
      operationId: addPhoto
      consumes: [multipart/form-data]
      parameters: [{name: photo, in: formData, required: true, type: file}, {name: caption, in: formData, type: string}]
      responses: {200: {description: Done}}
definitions:
  Pet: {type: object, required: [name], properties: {name: {type: string}, age: {type: integer, x-nullable: true}}}
