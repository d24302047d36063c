openapi: 3.0.3
info: {title: Every style and body, version: "1"}
servers:
  - url: "https://{region}.shapes.example/{version}"
    variables: {region: {default: eu}, version: {default: v1}}
security: [{key: []}]
x-shared:
  ok: &ok {responses: {200: {description: Done}}}
  list: &list {type: array, minItems: 2, items: {type: integer}}
  pair: &pair {type: object, required: [r, g], properties: {r: {type: integer}, g: {type: integer}}}
paths:
  /path/{simple}/{label}/{matrix}/{object}:
    get:
      <<: *ok
      operationId: pathStyles
      parameters:
        - {name: simple, in: path, required: true, schema: *list}
        - {name: label, in: path, required: true, style: label, explode: true, schema: *list}
        - {name: matrix, in: path, required: true, style: matrix, explode: true, schema: *list}
        - {name: object, in: path, required: true, explode: true, schema: *pair}
  /query:
    get:
      <<: *ok
      operationId: queryStyles
      parameters:
        - {name: many, in: query, schema: *list}
        - {name: commas, in: query, explode: false, schema: *list}
        - {name: spaces, in: query, style: spaceDelimited, explode: false, schema: *list}
        - {name: pipes, in: query, style: pipeDelimited, explode: false, schema: *list}
        - {name: deep, in: query, style: deepObject, explode: true, schema: *pair}
        - {name: flat, in: query, explode: false, schema: *pair}
        - {name: json, in: query, content: {application/json: {schema: *pair}}}
        - {name: "$top", in: query, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
        - {name: X-List, in: header, schema: *list}
        - {name: theme, in: cookie, schema: {type: string}}
  /twice/{id}:
    parameters:
      - {name: id, in: query, schema: {type: boolean}}
      - {name: id, in: path, required: true, schema: {type: string}}
    put:
      <<: *ok
      operationId: twice
      parameters:
        - {name: id, in: query, schema: {type: integer}}
        - {name: id, in: header, schema: {type: string}}
        - {name: body, in: query, schema: {type: string}}
        - {name: Shapes-Key, in: header, schema: {type: string}}
        - {name: Version, in: header, required: true, schema: {type: string, default: v7}}
      requestBody: {content: {text/plain: {schema: {type: string}}}}
  /trees:
    post:
      <<: *ok
      requestBody: {required: true, content: {application/xml: {}, application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}
  /form:
    post:
      <<: *ok
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, required: [name], properties: {name: {type: string}, many: *list, pipes: *list}}
            encoding: {pipes: {style: pipeDelimited, explode: false}}
  /upload:
    post:
      <<: *ok
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file]
              properties: {about: *pair, file: {type: string, format: binary}, more: {type: array, items: {type: string, format: binary}}}
    put:
      <<: *ok
      operationId: putBytes
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: Shapes-Key}
  schemas:
    Tree:
      type: object
      required: [id, name]
      properties:
        id: {type: integer, readOnly: true}
        name: {type: string, nullable: true}
        children: {type: array, items: {$ref: "#/components/schemas/Tree"}}
