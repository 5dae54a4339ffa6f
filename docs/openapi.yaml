openapi: 3.1.0
info:
  title: Mudguard
  version: 0.1.0
  description: >-
    The HTTP API of mgd; api.md explains it. Every path also exists under /t/{tenant}. In a request,
    null means absent, and any other key or argument that is not listed here is refused with 400.
    The bodies of the hrana routes are those of libSQL's specification; see hrana.md.
    Any route but /health, /v2 and /v3 can also answer 401 with no body, 403 or 404 in plain text for a route or
    a tenant beyond the credential's reach, 403 for a web page of another origin that sends no
    token, and 413 for an oversized body. Ambiguous framing or an odd byte in the URL is a 400 in
    plain text, and closes the connection.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8453
    description: The credential's own tenant, or else "default"
  - url: http://127.0.0.1:8453/t/{tenant}
    variables:
      tenant: {default: default}
security: [{bearer: []}, {basic: []}]

paths:
  /health:
    get:
      operationId: health
      tags: [discovery]
      summary: Whether the server is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /capabilities:
    get:
      operationId: capabilities
      tags: [discovery]
      summary: The versions of cancellation, idempotency and pagination
      responses:
        "200":
          description: The same for every caller
          content:
            application/json:
              schema:
                type: object
                required: [sql_cancellation, sql_idempotency, sql_pagination]
                additionalProperties: {type: object}
  /kit/schema:
    get:
      operationId: kitSchema
      tags: [discovery]
      summary: Always empty; MongrelDB Kit's clients ask for it while connecting
      responses:
        "200":
          description: No tables
          content: {application/json: {schema: {const: {tables: {}}}}}

  /sql:
    post:
      operationId: sql
      tags: [queries]
      summary: Run SQL
      parameters:
        - $ref: "#/components/parameters/QueryIdHeader"
        - $ref: "#/components/parameters/TimeoutHeader"
        - $ref: "#/components/parameters/SessionHeader"
        - {name: X-Mudguard-Transaction, in: header, schema: {const: abort}}
        - {name: Idempotency-Key, in: header, schema: {type: string, minLength: 1, maxLength: 256}}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SqlRequest"}}}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/QueryFailure"}
  /sql/continue:
    post:
      operationId: nextPage
      tags: [queries]
      summary: The next page of a retained result
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [cursor]
              additionalProperties: false
              properties:
                cursor: {type: string}
                operation_id: {$ref: "#/components/schemas/Id"}
                timeout_ms: {type: number, exclusiveMinimum: 0}
      responses:
        "200":
          description: A page
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/QueryFailure"}
  /queries:
    get:
      operationId: listQueries
      tags: [queries]
      summary: The live queries that the caller may see
      responses:
        "200":
          description: One item for each
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/LiveQuery"}}
  /queries/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
      - $ref: "#/components/parameters/SessionHeader"
    get:
      operationId: queryStatus
      tags: [queries]
      summary: A query's state, and what it has committed
      parameters:
        - name: unique
          in: query
          description: For a caller of all tenants who names none, the default tenant does not go first
          schema: {type: boolean}
      responses:
        "200":
          description: A live, finished or pre-cancelled query
          headers:
            X-Mudguard-Fingerprint:
              description: A hash of the SQL without its literals
              schema: {type: string}
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "404": {$ref: "#/components/responses/QueryNotFound"}
        "409":
          description: Several tenants have the id
          content: {application/json: {schema: {type: object, required: [error]}}}
        "423": {$ref: "#/components/responses/Elsewhere"}
        "503": {$ref: "#/components/responses/Text"}
  /queries/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/Id"
      - $ref: "#/components/parameters/SessionHeader"
    post:
      operationId: cancelQuery
      tags: [queries]
      summary: Stop a query, or refuse it in advance
      responses:
        "200": {$ref: "#/components/responses/Cancel"}
        "202": {$ref: "#/components/responses/Cancel"}
        "404": {$ref: "#/components/responses/QueryNotFound"}
        "409": {$ref: "#/components/responses/Cancel"}
        "423": {$ref: "#/components/responses/Elsewhere"}
        "429": {$ref: "#/components/responses/QueryFailure"}
        "503": {$ref: "#/components/responses/Text"}

  /v2:
    get:
      operationId: hrana2
      tags: [hrana]
      summary: Whether Hrana 2 is served
      security: []
      responses:
        "200": {description: It is}
  /v2/pipeline:
    post:
      operationId: hrana2Pipeline
      tags: [hrana]
      summary: Run requests on a stream, as one query
      parameters:
        - $ref: "#/components/parameters/QueryIdHeader"
        - $ref: "#/components/parameters/TimeoutHeader"
        - $ref: "#/components/parameters/KeyHeader"
      requestBody: {$ref: "#/components/requestBodies/Pipeline"}
      responses:
        "200": {$ref: "#/components/responses/Pipeline"}
        default: {$ref: "#/components/responses/HranaFailure"}
  /mcp:
    post:
      operationId: mcp
      tags: [mcp]
      summary: One message of the Model Context Protocol
      parameters:
        - name: stdio
          in: query
          description: The message is passed on from standard input, and so has no Mcp-* headers
          schema: {type: boolean}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, description: A JSON-RPC 2.0 request or notification}
      responses:
        "200":
          description: A JSON-RPC response. A tool's failure is a result with isError
          content:
            application/json:
              schema: {type: object}
        "202": {description: The notification was accepted}
        default: {description: A JSON-RPC error}
  /v3:
    get:
      operationId: hrana3
      tags: [hrana]
      summary: Whether Hrana 3 is served
      security: []
      responses:
        "200": {description: It is}
  /v3/pipeline:
    post:
      operationId: hrana3Pipeline
      tags: [hrana]
      summary: Run requests on a stream, as one query
      parameters:
        - $ref: "#/components/parameters/QueryIdHeader"
        - $ref: "#/components/parameters/TimeoutHeader"
        - $ref: "#/components/parameters/KeyHeader"
      requestBody: {$ref: "#/components/requestBodies/Pipeline"}
      responses:
        "200": {$ref: "#/components/responses/Pipeline"}
        default: {$ref: "#/components/responses/HranaFailure"}
  /v3/cursor:
    post:
      operationId: hranaCursor
      tags: [hrana]
      summary: Run a batch on a stream, as one query
      parameters:
        - $ref: "#/components/parameters/QueryIdHeader"
        - $ref: "#/components/parameters/TimeoutHeader"
        - $ref: "#/components/parameters/KeyHeader"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [batch]
              properties:
                baton: {type: [string, "null"]}
                batch: {type: object, required: [steps]}
      responses:
        "200":
          description: Lines of JSON. The first has baton, query_id and outcome, and each other an entry
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: "#/components/responses/HranaFailure"}
  /dump:
    get:
      operationId: dump
      tags: [hrana]
      summary: The database as SQL
      parameters:
        - $ref: "#/components/parameters/QueryIdHeader"
        - $ref: "#/components/parameters/TimeoutHeader"
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/HranaFailure"}

  /sessions:
    post:
      operationId: openSession
      tags: [sessions]
      summary: Open a session
      responses:
        "200":
          description: Its id, for X-Session-ID
          content:
            application/json:
              schema:
                type: object
                required: [session_id]
                properties:
                  session_id: {$ref: "#/components/schemas/Id"}
        default: {$ref: "#/components/responses/Text"}
  /sessions/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    delete:
      operationId: closeSession
      tags: [sessions]
      summary: Cancel a session's queries, roll it back and close it
      responses:
        "200": {description: Closed}
        "404": {$ref: "#/components/responses/Text"}
  /sessions/{id}/prepare:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: prepare
      tags: [sessions]
      summary: Give one statement a name in the session
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/QueryOptions"
              required: [name, sql]
              properties:
                name: {type: string, pattern: "^[A-Za-z_][A-Za-z0-9_]*$", maxLength: 128}
                sql: {type: string}
                param_types: {type: array, items: {enum: ["NULL", BOOL, INT64, FLOAT64, TEXT, BYTES]}}
      responses:
        "200":
          description: Prepared
          content:
            application/json:
              schema:
                type: object
                required: [prepared, statement_id]
                properties: {prepared: {type: string}, statement_id: {type: integer}}
        default: {$ref: "#/components/responses/QueryFailure"}
  /sessions/{id}/execute:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: execute
      tags: [sessions]
      summary: Run a prepared statement
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/QueryOptions"
              required: [name]
              properties:
                name: {type: string}
                params: {$ref: "#/components/schemas/Params"}
                format: {$ref: "#/components/schemas/Format"}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/QueryFailure"}
  /sessions/{id}/statements/{name}:
    parameters: [{$ref: "#/components/parameters/Id"}, {$ref: "#/components/parameters/Name"}]
    delete:
      operationId: deallocate
      tags: [sessions]
      summary: Forget a prepared statement
      responses:
        "200":
          description: Forgotten
          content:
            application/json:
              schema: {type: object, required: [deallocated], properties: {deallocated: {type: string}}}
        default: {$ref: "#/components/responses/QueryFailure"}

  /metrics:
    get:
      operationId: metrics
      tags: [server]
      summary: Metrics in Prometheus's text format
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /admin/status:
    get:
      operationId: serverStatus
      tags: [server]
      summary: The server's version, load and settings
      responses:
        "200":
          description: As of now
          content: {application/json: {schema: {$ref: "#/components/schemas/Server"}}}
  /admin/drain:
    get:
      operationId: drainStatus
      tags: [server]
      summary: How far a drain has got
      responses:
        "200": {$ref: "#/components/responses/Drain"}
    post:
      operationId: drain
      tags: [server]
      summary: Refuse new SQL, cancel the rest and close every database
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                drain_deadline_ms: {type: integer, minimum: 1, maximum: 86400000, default: 30000}
      responses:
        "200": {$ref: "#/components/responses/Drain"}
        "409": {$ref: "#/components/responses/Drain"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: undoDrain
      tags: [server]
      summary: Take SQL again
      responses:
        "200": {$ref: "#/components/responses/Drain"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/insights:
    get:
      operationId: listInsights
      tags: [server]
      summary: Statements by cost, without their values; for an admin
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - {name: sort, in: query, schema: {enum: [total, mean, max, calls, read, written], default: total}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 256}}
      responses:
        "200":
          description: The costliest first
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Insight"}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: resetInsights
      tags: [server]
      summary: Forget them
      parameters: [{$ref: "#/components/parameters/TenantFilter"}]
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/usage:
    get:
      operationId: listUsage
      tags: [server]
      summary: What each tenant used in each hour
      description: For the next page, pass the last row's hour_ms as since and its tenant_id as after.
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - {name: since, in: query, description: Unix milliseconds; its hour is the first, schema: {type: integer}}
        - {name: until, in: query, description: Only hours that begin before this, schema: {type: integer}}
        - {name: after, in: query, schema: {$ref: "#/components/schemas/Id"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 10000}}
      responses:
        "200":
          description: By hour, and then by tenant_id
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Usage"}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/queries:
    get:
      operationId: listActivity
      tags: [server]
      summary: Live queries, and transactions between two requests under their session's id
      parameters: [{$ref: "#/components/parameters/TenantFilter"}]
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Activity"}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/sessions:
    get:
      operationId: listSessions
      tags: [server]
      summary: Sessions and Hrana streams, with their transactions
      parameters: [{$ref: "#/components/parameters/TenantFilter"}]
      responses:
        "200":
          description: The oldest first
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Activity"}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/sessions/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    delete:
      operationId: endSession
      tags: [server]
      summary: Roll back and close any session of a tenant
      responses:
        "200": {$ref: "#/components/responses/SessionEnded"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/sessions/{id}/rollback:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: endTransaction
      tags: [server]
      summary: Cancel its request and abort its transaction; the session stays
      responses:
        "200": {$ref: "#/components/responses/SessionEnded"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/reload:
    post:
      operationId: reload
      tags: [server]
      summary: Read the settings, the TLS files and admin.token again, with the body's on top
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Settings"}}}
      responses:
        "200":
          description: Every effective value
          content:
            application/json:
              schema:
                type: object
                required: [reloaded, applied]
                properties:
                  reloaded: {const: true}
                  applied: {$ref: "#/components/schemas/Settings"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/receipts:
    get:
      operationId: listReceipts
      tags: [server]
      summary: The outcomes of writes, newest first
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - {name: key, in: query, description: An idempotency key, schema: {type: string}}
        - {name: id, in: query, description: A query id, schema: {$ref: "#/components/schemas/Id"}}
        - {name: since, in: query, description: Unix milliseconds, schema: {type: integer}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: before, in: query, description: The previous answer's "next", schema: {type: string}}
        - {name: after, in: query, description: An earlier answer's "latest", schema: {type: string}}
        - {name: packed, in: query, description: Each as text for another node, schema: {type: boolean}}
      responses:
        "200":
          description: One page of them
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: addReceipts
      tags: [server]
      summary: Keep the packed receipts of a tenant that is moving here
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [receipts]
              properties: {receipts: {type: array, maxItems: 1000, items: {type: string}}}
      responses:
        "200":
          description: They are synced
          content:
            application/json:
              schema: {type: object, required: [added], properties: {added: {type: integer}}}
        default: {$ref: "#/components/responses/Problem"}

  /admin/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: The tenants that the caller administers
      parameters:
        - {name: sort, in: query, schema: {enum: [name, size, load, memory, disk], default: name}}
        - {name: limit, in: query, description: Only the first so many, schema: {type: integer, minimum: 1}}
        - {name: elsewhere, in: query, description: Also those that another node has, schema: {type: boolean}}
        - {name: expiring, in: query, description: Also the clones that expire, schema: {type: boolean}}
      responses:
        "200":
          description: Each with its size and usage
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
    post:
      operationId: createTenant
      tags: [tenants]
      summary: Create one empty tenant, or many
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              oneOf: [{required: [name]}, {required: [names]}]
              additionalProperties: false
              properties:
                name: {type: string, pattern: "^[a-z0-9][a-z0-9_-]{0,62}$"}
                names: {type: array, maxItems: 1000, items: {type: string}}
                settings: {$ref: "#/components/schemas/Settings"}
                suspended: {type: boolean}
      responses:
        "200":
          description: For "names"
          content:
            application/json:
              schema:
                type: object
                required: [created, existing]
                additionalProperties: {type: array, items: {type: string}}
        "201": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: showTenant
      tags: [tenants]
      summary: A tenant's size, usage and settings
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      operationId: setTenant
      tags: [tenants]
      summary: Change a tenant's own settings; null removes one
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [settings]
              additionalProperties: false
              properties:
                settings: {$ref: "#/components/schemas/Settings"}
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: dropTenant
      tags: [tenants]
      summary: Drop a tenant and its credentials
      responses:
        "200": {$ref: "#/components/responses/Replaced"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/suspend:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: suspendTenant
      tags: [tenants]
      summary: End a tenant's queries and sessions, and refuse new ones
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/resume:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: resumeTenant
      tags: [tenants]
      summary: Undo a suspension
      responses:
        "200": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/backup:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: backUpTenant
      tags: [tenants]
      summary: A consistent copy of a tenant's database
      responses:
        "200":
          description: A SQLite file
          content: {application/vnd.sqlite3: {}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/import:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: importTenant
      tags: [tenants]
      summary: Create a tenant from a SQLite file
      parameters:
        - {name: settings, in: query, description: A JSON object, schema: {type: string}}
        - name: foreign_keys
          in: query
          description: Unless it is set, here or in the settings, a file that has foreign keys is refused
          schema: {enum: ["on", "off"]}
        - {name: suspended, in: query, schema: {type: boolean}}
        - {name: origin, in: query, description: A note of where the file came from, schema: {type: string}}
        - $ref: "#/components/parameters/WalSize"
        - $ref: "#/components/parameters/JournalSize"
      requestBody: {$ref: "#/components/requestBodies/Database"}
      responses:
        "201": {$ref: "#/components/responses/Tenant"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/restore:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: restoreTenant
      tags: [tenants]
      summary: Replace a tenant's database with a backup
      parameters:
        - $ref: "#/components/parameters/WalSize"
        - $ref: "#/components/parameters/JournalSize"
      requestBody: {$ref: "#/components/requestBodies/Database"}
      responses:
        "200": {$ref: "#/components/responses/Replaced"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/rewind:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: rewindTenant
      tags: [tenants]
      summary: Take a tenant back to an earlier moment
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              oneOf: [{required: [at]}, {required: [before]}]
              additionalProperties: false
              properties:
                at: {$ref: "#/components/schemas/Moment"}
                before: {$ref: "#/components/schemas/Id"}
      responses:
        "200": {$ref: "#/components/responses/Replaced"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/clone:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: cloneTenant
      tags: [tenants]
      summary: Make a new tenant from this one, as it is or as it was
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: {type: string}
                at: {$ref: "#/components/schemas/Moment"}
                before: {$ref: "#/components/schemas/Id"}
                expires_in_ms: {type: integer, minimum: 1}
      responses:
        "201":
          description: The clone
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Tenant"}]
                properties:
                  last_kept_epoch: {type: [integer, "null"]}
                  token: {type: string, description: "An admin's for the clone, if a tenant's own admin made it"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/verify:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: verifyTenantHistory
      tags: [tenants]
      summary: Check every file of a tenant's history, and make a trial restore
      responses:
        "200":
          description: The database that the trial gave
          content:
            application/json:
              schema:
                type: object
                required: [name, size_bytes, last_kept_epoch]
                properties:
                  name: {type: string}
                  size_bytes: {type: integer}
                  last_kept_epoch: {type: [integer, "null"]}
        default: {$ref: "#/components/responses/Problem"}
  /admin/verify:
    post:
      operationId: verifyNode
      tags: [tenants]
      summary: Check what a recovery needs of a remote archive, besides the tenants' histories
      responses:
        "200":
          description: Nothing is missing or damaged
          content:
            application/json:
              schema:
                type: object
                required: [remote]
                properties:
                  remote: {type: boolean, description: Whether there is a remote archive to check}
        default: {$ref: "#/components/responses/Problem"}
  /admin/archive:
    get:
      operationId: archiveStatus
      tags: [tenants]
      summary: How far back each tenant can go
      parameters: [{name: tenant, in: query, schema: {type: string}}]
      responses:
        "200":
          description: The archive, with the tenants that the caller reaches
          content:
            application/json:
              schema:
                type: object
                required: [enabled, tenants]
                properties:
                  enabled: {type: boolean}
                  location: {type: string}
                  remote:
                    type: object
                    properties:
                      lag_ms: {type: integer, description: The age of the oldest change that is not stored}
                      failing: {type: boolean}
                      tenants_unstored: {type: integer, description: Their first copy is still to be stored}
                      tenants_absent: {type: integer, description: They are still to be fetched}
                  tenants: {type: array, items: {$ref: "#/components/schemas/History"}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/vacuum:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: vacuumTenant
      tags: [tenants]
      summary: Give a tenant's free pages back to the disk
      responses:
        "200":
          description: Its size
          content:
            application/json:
              schema:
                type: object
                required: [before_bytes, after_bytes]
                properties: {before_bytes: {type: integer}, after_bytes: {type: integer}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/check:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: checkTenant
      tags: [tenants]
      summary: Check a tenant's integrity and foreign keys
      responses:
        "200":
          description: The findings
          content:
            application/json:
              schema:
                type: object
                required: [ok, problems, foreign_key_violations]
                properties:
                  ok: {type: boolean}
                  problems: {type: array, items: {type: string}}
                  warnings: {type: array, items: {type: string}}
                  foreign_key_violations: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: showMove
      tags: [tenants]
      summary: Where a tenant stands in a move between nodes
      description: The steps below are for `mgctl tenant move`; operating.md gives their order.
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/leave:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: leaveMove
      tags: [tenants]
      summary: On the old node, stop the tenant and give its manifest
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [to]
              properties: {to: {type: string, minLength: 1, maxLength: 511}}
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/expect:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: expectMove
      tags: [tenants]
      summary: On the new node, take its name, settings and credentials
      parameters:
        - $ref: "#/components/parameters/Move"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [from, manifest]
              properties: {from: {type: string, minLength: 1, maxLength: 511}, manifest: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/load:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: loadMove
      tags: [tenants]
      summary: On the new node, take its database and give a ticket
      parameters:
        - $ref: "#/components/parameters/Move"
      requestBody: {$ref: "#/components/requestBodies/Database"}
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/commit:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: commitMove
      tags: [tenants]
      summary: On the old node, give the tenant up for good to the holder of this ticket
      parameters:
        - $ref: "#/components/parameters/Move"
        - $ref: "#/components/parameters/Ticket"
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/start:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: startMove
      tags: [tenants]
      summary: On the new node, serve the tenant; only once the old one has committed
      parameters:
        - $ref: "#/components/parameters/Move"
        - $ref: "#/components/parameters/Ticket"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {pre_cancels: {type: [array, "null"], description: Ignored}}
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/finish:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: finishMove
      tags: [tenants]
      summary: On the old node, put its database in the trash
      parameters:
        - $ref: "#/components/parameters/Move"
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/usage:
    parameters: [{$ref: "#/components/parameters/Name"}]
    get:
      operationId: exportUsage
      tags: [tenants]
      summary: The tenant's usage, for its new node
      responses:
        "200":
          description: Its rows
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/MovedUsage"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: importUsage
      tags: [tenants]
      summary: Take such rows in; doing so again changes nothing
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [rows]
              properties:
                rows: {type: array, items: {$ref: "#/components/schemas/MovedUsage"}}
      responses:
        "200":
          description: They are synced
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: forgetUsage
      tags: [tenants]
      summary: Forget the usage of a tenant that has left
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/archive/{id}:
    parameters: [{name: id, in: path, required: true, description: A tenant's, schema: {$ref: "#/components/schemas/Id"}}]
    get:
      operationId: listHistory
      tags: [tenants]
      summary: The files of a tenant's history on this node, for a move
      responses:
        "200":
          description: The files, oldest first, and the bytes of history that the node has room for
          content:
            application/json:
              schema:
                type: object
                required: [files, room]
                properties:
                  room: {type: integer}
                  files:
                    type: array
                    items:
                      type: object
                      required: [name, size]
                      properties: {name: {type: string}, size: {type: integer}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: adoptHistory
      tags: [tenants]
      summary: Once the tenant runs here, put the files that were sent before its own
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: discardHistory
      tags: [tenants]
      summary: Remove the files that were sent and not taken in
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/archive/{id}/{file}:
    parameters:
      - {name: id, in: path, required: true, description: A tenant's, schema: {$ref: "#/components/schemas/Id"}}
      - {name: file, in: path, required: true, schema: {type: string}}
    get:
      operationId: fetchHistory
      tags: [tenants]
      summary: A base or a segment
      responses:
        "200":
          description: Its bytes
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: sendHistory
      tags: [tenants]
      summary: Keep such a file until it is taken in, or mgd restarts
      requestBody:
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tenants/{name}/move/abort:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: abortMove
      tags: [tenants]
      summary: Call a move off; on the new node, only once the old one has
      parameters:
        - $ref: "#/components/parameters/Move"
      responses:
        "200": {$ref: "#/components/responses/Move"}
        default: {$ref: "#/components/responses/Problem"}

  /admin/tokens:
    get:
      operationId: listTokens
      tags: [credentials]
      summary: Tokens, without their secrets
      parameters: [{$ref: "#/components/parameters/TenantFilter"}]
      responses:
        "200": {$ref: "#/components/responses/Credentials"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createToken
      tags: [credentials]
      summary: Create a bearer token, which is shown only in this answer
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Terms"}}}
      responses:
        "201": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/tokens/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    delete:
      operationId: revokeToken
      tags: [credentials]
      summary: Revoke a token, and end its queries and sessions
      responses:
        "200": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/users:
    get:
      operationId: listUsers
      tags: [credentials]
      summary: Basic-auth users
      parameters: [{$ref: "#/components/parameters/TenantFilter"}]
      responses:
        "200": {$ref: "#/components/responses/Credentials"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createUser
      tags: [credentials]
      summary: Create a user
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Terms"
              required: [name, password]
              properties: {password: {type: string}}
      responses:
        "201": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/users/{name}:
    parameters: [{$ref: "#/components/parameters/Name"}]
    delete:
      operationId: dropUser
      tags: [credentials]
      summary: Drop a user, and end their queries and sessions
      responses:
        "200": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
  /admin/users/{name}/password:
    parameters: [{$ref: "#/components/parameters/Name"}]
    post:
      operationId: setPassword
      tags: [credentials]
      summary: Replace a user's password
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [password], properties: {password: {type: string}}}
      responses:
        "200": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}

  /admin/migrations/read:
    parameters: [{$ref: "#/components/parameters/SessionHeader"}]
    post:
      operationId: readLedger
      tags: [migrations]
      summary: A tenant's ledger of migrations
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/MigrationOptions"
              properties:
                state: {type: string, description: The ledger is left out if this is its state}
                schema: {type: boolean, description: Also hash each object of the schema}
      responses:
        "200": {$ref: "#/components/responses/Ledger"}
        default: {$ref: "#/components/responses/QueryFailure"}
  /admin/migrations/apply:
    parameters: [{$ref: "#/components/parameters/SessionHeader"}]
    post:
      operationId: applyMigration
      tags: [migrations]
      summary: Run one migration and record it, if the ledger is still in the given state
      description: formats.md explains the members.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/MigrationOptions"
              required: [state, name, checksum, statements, steps]
              properties:
                state: {type: string}
                version: {type: string}
                name: {type: string}
                checksum: {type: string}
                statements: {type: integer}
                hold: {type: boolean}
                checkpoint: {type: boolean}
                double_quoted_strings: {type: boolean}
                allow_broken: {type: boolean}
                restart: {type: boolean}
                down: {type: boolean}
                warn: {type: boolean}
                batch: {type: object}
                steps:
                  type: array
                  items:
                    type: [string, object]
                    required: [sql]
                    properties: {sql: {type: string}, timeout_ms: {type: integer}, progress: {type: object}, batch: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Ledger"}
        default: {$ref: "#/components/responses/QueryFailure"}
  /admin/migrations/record:
    parameters: [{$ref: "#/components/parameters/SessionHeader"}]
    post:
      operationId: recordMigrations
      tags: [migrations]
      summary: Add rows to the ledger without running anything
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/MigrationOptions"
              required: [state, rows]
              properties:
                state: {type: string}
                checkpoint: {type: boolean}
                rows:
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: {enum: [origin, adopted, accepted]}
                      name: {type: string}
                      version: {type: string}
                      checksum: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Ledger"}
        default: {$ref: "#/components/responses/QueryFailure"}
  /admin/migrations/copy:
    parameters: [{$ref: "#/components/parameters/SessionHeader"}]
    post:
      operationId: rehearseOnCopy
      tags: [migrations]
      summary: Move a new session onto a copy of the tenant, which ends with the session
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/QueryOptions"}}}
      responses:
        "200":
          description: The session now works on the copy
          content:
            application/json:
              schema:
                type: object
                required: [query_id, outcome, size]
                properties:
                  query_id: {$ref: "#/components/schemas/Id"}
                  outcome: {$ref: "#/components/schemas/Outcome"}
                  size: {type: integer, description: "Of the copy, in bytes"}
        default: {$ref: "#/components/responses/QueryFailure"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}

  parameters:
    Id: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    Name: {name: name, in: path, required: true, schema: {type: string}}
    QueryIdHeader: {name: X-MongrelDB-Query-ID, in: header, schema: {$ref: "#/components/schemas/Id"}}
    TimeoutHeader: {name: X-MongrelDB-Timeout-Ms, in: header, schema: {type: number}}
    KeyHeader: {name: Idempotency-Key, in: header, schema: {type: string}}
    SessionHeader: {name: X-Session-ID, in: header, schema: {$ref: "#/components/schemas/Id"}}
    Move: {name: move, in: query, required: true, schema: {$ref: "#/components/schemas/Id"}}
    Ticket: {name: ticket, in: query, required: true, schema: {$ref: "#/components/schemas/Id"}}
    TenantFilter: {name: tenant, in: query, schema: {type: string}}
    WalSize:
      name: wal_size
      in: query
      description: How many bytes at the end of the body are the database's WAL
      schema: {type: integer}
    JournalSize:
      name: journal_size
      in: query
      description: How many bytes at the end of the body are the database's rollback journal
      schema: {type: integer}

  requestBodies:
    Pipeline:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [requests]
            properties:
              baton: {type: [string, "null"]}
              requests: {type: array, items: {type: object, required: [type]}}
    Database:
      description: A SQLite file, then its WAL or its journal if it has one
      required: true
      content: {application/vnd.sqlite3: {}}

  responses:
    Text:
      description: Plain text
      content: {text/plain: {schema: {type: string}}}
    Problem:
      description: The cause of a failure
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Result:
      description: The rows of the last statement, a first page, or a keyed write's receipt
      headers:
        X-MongrelDB-Query-ID: {required: true, schema: {$ref: "#/components/schemas/Id"}}
        X-Mudguard-Timeout-Ms: {description: The effective timeout, schema: {type: integer}}
        X-Mudguard-Epoch: {description: The epoch of its last commit, schema: {type: string}}
        X-Mudguard-Transaction: {description: In a session, schema: {enum: [none, open, aborted]}}
      content:
        application/json:
          schema:
            anyOf:
              - {type: array, items: {type: object}}
              - $ref: "#/components/schemas/Typed"
              - $ref: "#/components/schemas/Page"
              - $ref: "#/components/schemas/Receipt"
        application/vnd.apache.arrow.file: {}
        application/vnd.apache.arrow.stream: {}
    Pipeline:
      description: A result or an error for each request
      content:
        application/json:
          schema:
            type: object
            required: [baton, base_url, query_id, outcome, results]
            properties:
              baton: {type: [string, "null"]}
              base_url: {type: "null"}
              query_id: {$ref: "#/components/schemas/Id"}
              outcome: {type: object, required: [committed]}
              results: {type: array, items: {type: object, required: [type]}}
    HranaFailure:
      description: The cause. If the request became a query, also its query_id and outcome
      content:
        application/json:
          schema: {type: object, required: [message, code, error]}
    QueryFailure:
      description: >-
        The error envelope; a shorter body if the request could not be read; plain text for an
        unknown session or a bad prepared statement
      content:
        application/json:
          schema:
            anyOf:
              - $ref: "#/components/schemas/ErrorEnvelope"
              - $ref: "#/components/schemas/Problem"
              - type: object
                required: [error]
                additionalProperties: false
                properties:
                  error: {$ref: "#/components/schemas/Error"}
        text/plain: {schema: {type: string}}
    QueryNotFound:
      description: An unknown, forgotten or foreign id. This does not mean "not committed"
      content: {application/json: {schema: {$ref: "#/components/schemas/ErrorEnvelope"}}}
    Cancel:
      description: cancel_outcome says what the cancel did
      content: {application/json: {schema: {$ref: "#/components/schemas/Cancel"}}}
    SessionEnded:
      description: What became of its transaction
      content:
        application/json:
          schema:
            type: object
            properties:
              session_id: {$ref: "#/components/schemas/Id"}
              tenant: {type: string}
              outcome: {enum: [rolled_back, no_transaction, too_late]}
              closed: {type: boolean}
    Drain:
      description: 409 if the deadline passed first; the drain goes on
      content: {application/json: {schema: {$ref: "#/components/schemas/Drain"}}}
    Tenant:
      description: The tenant
      content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
    Move:
      description: The tenant's move, as it now is
      content:
        application/json:
          schema:
            type: object
            required: [name, id, state, move, ticket, peer]
            properties:
              name: {type: string}
              id: {$ref: "#/components/schemas/Id"}
              state: {enum: [active, suspended, leaving, left, moved, expected, arrived, absent]}
              move: {type: [string, "null"]}
              ticket: {type: [string, "null"]}
              peer: {type: [string, "null"]}
              manifest: {type: object, description: "From leave, for expect. It holds credentials' hashes"}
    Elsewhere:
      description: The tenant is being moved, or has moved, so this node cannot tell
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: object, required: [code, message, retryable]}
    Replaced:
      description: Where the old database is kept, and until when
      content:
        application/json:
          schema:
            type: object
            required: [name, kept, kept_until_ms]
            properties:
              name: {type: string}
              kept: {type: [string, "null"], description: "Null for a tenant's own admin"}
              kept_until_ms: {type: [integer, "null"]}
              undo_epoch: {type: [integer, "null"], description: A rewind to it undoes this restore}
              last_kept_epoch: {type: [integer, "null"], description: After a restore}
              last_kept_epoch_text: {type: [string, "null"]}
              warnings: {type: array, items: {type: string}, description: After a restore}
    Credential:
      description: The credential
      content: {application/json: {schema: {$ref: "#/components/schemas/Credential"}}}
    Credentials:
      description: Those within the caller's reach
      content:
        application/json:
          schema: {type: array, items: {$ref: "#/components/schemas/Credential"}}
    Ledger:
      description: The ledger's state. With "stale", it was not the one given, and nothing more ran
      content:
        application/json:
          schema:
            type: object
            required: [query_id, outcome, state]
            properties:
              query_id: {$ref: "#/components/schemas/Id"}
              outcome: {$ref: "#/components/schemas/Outcome"}
              state: {type: string}
              stale: {type: boolean}
              session_id: {$ref: "#/components/schemas/Id", description: 'After "keep", if a session was free'}
              epoch: {type: integer, description: Of the tenant's last commit before the request}
              backfill: {type: object, description: "It is under way; send its step again"}
              range: {type: object, description: The rowids that code is to work on}
              warnings: {type: array, items: {type: object}}
              ledger: {type: array, items: {type: object}}
              schema: {type: object, additionalProperties: {type: string}}

  schemas:
    Id: {type: string, pattern: "^[0-9a-fA-F]{32}$"}
    Count: {type: [integer, "null"], minimum: 0}
    Moment:
      type: [integer, string]
      description: An epoch, whose commit is included; an age such as "20m"; or a time such as "2027-01-31T14:30:00Z"
    History:
      type: object
      required: [name, oldest_epoch, newest_epoch, retention_ms, size_bytes, base_copies, gaps, problem]
      properties:
        name: {type: string}
        oldest_epoch: {$ref: "#/components/schemas/Count"}
        newest_epoch: {$ref: "#/components/schemas/Count"}
        retention_ms: {type: integer}
        size_bytes: {type: integer}
        base_copies: {type: integer}
        gaps:
          type: array
          description: The latest 16. No state between the two epochs can be restored
          items: {type: object, required: [after_epoch, before_epoch], additionalProperties: {type: integer}}
        problem: {type: [string, "null"]}
    Format: {enum: [json, typed, arrow, arrow-stream], default: json}
    Settings:
      description: See settings.md
      type: object
      additionalProperties: {type: [string, number, boolean, "null"]}
    Value:
      type: ["null", boolean, number, string, object]
      minProperties: 1
      maxProperties: 1
      additionalProperties: false
      properties:
        int: {type: string, description: Decimal digits}
        real: {type: string, description: A number or "Infinity" or "-Infinity"}
        blob: {type: string, description: Hex}
        text: {type: string, description: Hex of text that is not UTF-8}
    Params:
      type: [array, object]
      items: {$ref: "#/components/schemas/Value"}
      additionalProperties: {$ref: "#/components/schemas/Value"}
    QueryOptions:
      type: object
      properties:
        query_id: {$ref: "#/components/schemas/Id"}
        timeout_ms: {type: number, exclusiveMinimum: 0}
    MigrationOptions:
      $ref: "#/components/schemas/QueryOptions"
      properties:
        statement_timeout_ms: {type: integer, default: 600000}
        keep: {type: boolean, description: "Keep the worker for the next request, in a session"}
        session_id: {$ref: "#/components/schemas/Id", description: From the answer before}
    SqlRequest:
      $ref: "#/components/schemas/QueryOptions"
      oneOf: [{required: [sql]}, {required: [batch]}]
      properties:
        sql: {type: string}
        params: {$ref: "#/components/schemas/Params"}
        batch:
          type: array
          minItems: 1
          items:
            type: object
            required: [sql]
            properties:
              sql: {type: string}
              params: {$ref: "#/components/schemas/Params"}
        format: {$ref: "#/components/schemas/Format"}
        timeout: {type: number, exclusiveMinimum: 0, description: Seconds; it can only tighten}
        atomic: {type: boolean}
        read_only: {type: boolean}
        idempotency_key: {type: string, minLength: 1, maxLength: 256}
        max_output_rows: {type: integer, minimum: 1}
        max_output_bytes: {type: integer, minimum: 1}
        pagination:
          type: object
          required: [page_size_rows]
          properties:
            projection: {type: array, minItems: 1, maxItems: 128, items: {type: string}}
            page_size_rows: {type: integer, minimum: 1}
            max_page_bytes: {type: integer, minimum: 1}
            max_page_tokens: {type: integer, minimum: 1}

    CommitFields:
      description: All null if the outcome is unknown
      type: object
      required: [committed, committed_statements, last_commit_epoch, last_commit_epoch_text,
                 first_commit_statement_index, last_commit_statement_index, completed_statements,
                 statement_index]
      properties:
        committed: {type: [boolean, "null"]}
        committed_statements: {$ref: "#/components/schemas/Count"}
        last_commit_epoch: {$ref: "#/components/schemas/Count"}
        last_commit_epoch_text: {type: [string, "null"]}
        first_commit_statement_index: {$ref: "#/components/schemas/Count"}
        last_commit_statement_index: {$ref: "#/components/schemas/Count"}
        completed_statements: {$ref: "#/components/schemas/Count"}
        statement_index: {$ref: "#/components/schemas/Count"}
    Outcome:
      $ref: "#/components/schemas/CommitFields"
      required: [serialization]
      properties:
        serialization: {enum: [not_started, in_progress, succeeded, failed, unknown]}
    State:
      enum: [queued, planning, executing, streaming, serializing, commit_critical, cancelling,
             completed, failed, cancelled, pre_cancelled, not_found]
    Query:
      description: What every status, cancel, receipt and error has
      $ref: "#/components/schemas/CommitFields"
      required: [query_id, status, terminal_state, server_state, outcome, cancel_outcome,
                 cancellation_reason, retryable]
      properties:
        query_id: {type: [string, "null"]}
        status:
          enum: [running, completed, committed, failed_before_commit, committed_with_error,
                 partially_committed, outcome_unknown, cancelled_before_start,
                 cancelled_before_commit, cancelled_after_commit, deadline_before_commit,
                 deadline_after_commit, unknown]
        terminal_state: {type: [string, "null"], description: The status once it is final}
        server_state: {$ref: "#/components/schemas/State"}
        outcome: {$ref: "#/components/schemas/Outcome"}
        cancel_outcome:
          enum: [null, accepted, already_cancelling, too_late, already_finished, pre_cancelled, not_found]
        cancellation_reason:
          enum: [null, none, deadline, client_request, client_disconnected, session_closed, server_shutdown]
        retryable: {type: boolean}
    Error:
      type: object
      required: [code, message, retryable]
      properties:
        code: {type: string, description: "api.md lists the codes; more may be added"}
        message: {type: string}
        query_id: {type: [string, "null"]}
        committed: {type: [boolean, "null"]}
        retryable: {type: boolean}
    TerminalError:
      type: [object, "null"]
      required: [code, category]
      properties:
        code: {type: string}
        category: {enum: [cancellation, deadline, result_limit, serialization, execution]}
    ErrorEnvelope:
      $ref: "#/components/schemas/Query"
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Problem:
      type: object
      required: [error]
      properties: {error: {type: string}}
    Status:
      $ref: "#/components/schemas/Query"
      required: [state, terminal_error]
      properties:
        state: {$ref: "#/components/schemas/State"}
        terminal_error: {$ref: "#/components/schemas/TerminalError"}
        operation: {type: string}
        started_ms_ago: {type: integer}
        deadline_ms_remaining: {$ref: "#/components/schemas/Count"}
        session_id: {type: [string, "null"]}
        trace: {type: object, description: The time spent in each phase and the fate of a cancel}
    Cancel:
      $ref: "#/components/schemas/Query"
      required: [state]
      properties:
        state: {enum: [cancellation_requested, cancelling, commit_critical, finished, pre_cancelled]}
        code: {const: QUERY_ALREADY_FINISHED}
        error: {$ref: "#/components/schemas/Error"}
        terminal_error: {$ref: "#/components/schemas/TerminalError"}
    Receipt:
      $ref: "#/components/schemas/Query"
      required: [original_query_id, terminal_error, idempotency_replayed, idempotency_persisted,
                 idempotency_expires_at_ms]
      properties:
        original_query_id: {$ref: "#/components/schemas/Id"}
        terminal_error: {$ref: "#/components/schemas/TerminalError"}
        idempotency_replayed: {type: boolean}
        idempotency_persisted: {const: true}
        idempotency_expires_at_ms: {type: integer}
    Columns:
      type: array
      items:
        type: object
        required: [name, type]
        properties: {name: {type: string}, type: {type: [string, "null"]}}
    TypedResult:
      type: object
      properties:
        columns: {$ref: "#/components/schemas/Columns"}
        rows: {type: array, items: {type: array, items: {$ref: "#/components/schemas/Value"}}}
        rows_changed: {type: integer}
        last_insert_rowid: {$ref: "#/components/schemas/Value"}
    Typed:
      description: A batch has "results" in place of the members of one result
      $ref: "#/components/schemas/TypedResult"
      required: [query_id, outcome]
      properties:
        query_id: {$ref: "#/components/schemas/Id"}
        outcome: {$ref: "#/components/schemas/Outcome"}
        results: {type: array, items: {$ref: "#/components/schemas/TypedResult"}}
    Page:
      type: object
      required: [status, rows, next_cursor, page]
      properties:
        status: {const: completed}
        columns: {$ref: "#/components/schemas/Columns"}
        rows: {type: array, items: {type: [object, array]}}
        next_cursor: {type: [string, "null"]}
        page:
          type: object
          properties:
            offset: {type: integer}
            row_count: {type: integer}
            total_rows: {type: integer}
            byte_count: {type: integer}
            estimated_tokens: {type: integer}
            limits:
              type: object
              properties: {rows: {type: integer}, bytes: {type: integer}, tokens: {type: integer}}
            projection: {type: [array, "null"], items: {type: string}}
            expires_at_ms: {type: integer}
            snapshot: {const: retained_result}
            token_estimate: {const: ceil(projected_json_bytes/4)}
    Insight:
      type: object
      additionalProperties: false
      properties:
        tenant: {type: string}
        fingerprint: {type: string}
        sql: {type: [string, "null"]}
        calls: {type: integer}
        running: {type: integer}
        errors: {type: integer}
        stopped: {type: integer, description: "Those of the errors that timed out, were cancelled or lost their worker"}
        total_ms: {type: number}
        mean_ms: {type: number}
        max_ms: {type: number}
        turn_wait_ms: {type: number, description: Part of total_ms}
        rows_read: {type: integer}
        rows_written: {type: integer}
        rows_returned: {type: integer}
        last_call_ms: {type: integer, description: Unix time}
        plan: {type: [string, "null"], description: A line for each step}
        plan_outdated: {type: boolean}
        suggested_indexes: {type: array, items: {type: string}}
    Usage:
      type: object
      additionalProperties: false
      properties:
        tenant: {type: string}
        tenant_id: {$ref: "#/components/schemas/Id"}
        hour: {type: string, format: date-time}
        hour_ms: {type: integer}
        queries: {type: integer}
        rows_read: {type: integer}
        rows_written: {type: integer}
        cpu_ms: {type: number}
        size_bytes: {type: integer}
    MovedUsage:
      type: array
      description: Hour, node, queries, rows read, rows written, microseconds of CPU, size
      minItems: 7
      maxItems: 7
    Activity:
      type: object
      additionalProperties: false
      properties:
        query_id: {type: [string, "null"]}
        session_id: {type: [string, "null"]}
        tenant: {type: string}
        owner: {type: string}
        state: {type: string, description: "A query's, or active, idle or idle_in_transaction"}
        pid: {type: [integer, "null"]}
        fingerprint: {type: [string, "null"]}
        sql: {type: [string, "null"], description: "The latest statement without its values, for an admin"}
        write_turn: {enum: [held, awaited, null]}
        waiters: {type: integer}
        operation: {type: [string, "null"], description: With the next three only in /admin/queries}
        elapsed_ms: {type: integer}
        deadline_ms_remaining: {type: integer}
        committed_statements: {type: integer}
        kind: {enum: [session, hrana, migration], description: With the rest only in /admin/sessions}
        transaction: {enum: [none, open, aborted]}
        age_ms: {type: integer}
        transaction_ms: {type: [integer, "null"]}
        idle_ms: {type: [integer, "null"]}
    LiveQuery:
      type: object
      properties:
        query_id: {$ref: "#/components/schemas/Id"}
        tenant: {type: string}
        owner: {type: [string, "null"]}
        state: {$ref: "#/components/schemas/State"}
        operation: {type: [string, "null"]}
        fingerprint: {type: [string, "null"]}
        session_id: {type: [string, "null"]}
        pid: {type: [integer, "null"]}
        elapsed_ms: {type: integer}
        deadline_ms_remaining: {type: integer}
        committed_statements: {type: integer}

    Lifecycle: {enum: [opening, open, draining, closed]}
    Drain:
      type: object
      required: [lifecycle, accepting_sql, active_queries, live_sessions, drain]
      properties:
        lifecycle: {$ref: "#/components/schemas/Lifecycle"}
        storage_mode: {const: standalone}
        accepting_sql: {type: boolean}
        active_queries: {type: integer}
        live_sessions: {type: integer}
        drain:
          type: object
          properties:
            initiated: {type: boolean}
            completed: {type: boolean}
            deadline_ms: {type: integer}
            lifecycle: {$ref: "#/components/schemas/Lifecycle"}
            detail: {type: string}
    Server:
      type: object
      required: [version, pid, lifecycle]
      properties:
        version: {type: string}
        pid: {type: integer}
        lifecycle: {$ref: "#/components/schemas/Lifecycle"}
        embedded: {type: boolean}
        url: {type: [string, "null"]}
        uptime_ms: {type: integer}
        tenants: {type: integer}
        running: {type: integer}
        queued: {type: integer}
        sessions: {type: integer}
        workers: {type: integer}
        spare_workers: {type: integer}
        unknown_outcomes: {type: integer}
        sqlite_version: {type: string}
        landlock: {type: boolean}
        settings: {$ref: "#/components/schemas/Settings"}
    Write:
      type: object
      required: [query_id, tenant, time_ms]
      properties:
        query_id: {$ref: "#/components/schemas/Id"}
        tenant: {type: string}
        tenant_id: {$ref: "#/components/schemas/Id"}
        owner: {type: string, description: "The name of its credential, or the owner's id once that is gone"}
        time_ms: {type: integer}
        keyed: {type: boolean}
    Receipts:
      type: object
      required: [receipts, unsettled, next, history_since_ms]
      properties:
        receipts:
          type: array
          items:
            anyOf:
              - {type: string, description: With "packed"}
              - allOf: [{$ref: "#/components/schemas/Write"}, {$ref: "#/components/schemas/Outcome"}]
            properties:
              status: {type: string}
              error: {type: [string, "null"]}
              undone: {type: boolean, description: A later restore undid it}
              replayed: {type: boolean}
              rows_changed: {type: [integer, "null"]}
              fingerprint: {type: [string, "null"]}
        unsettled: {type: array, items: {$ref: "#/components/schemas/Write"}}
        next: {type: [string, "null"]}
        latest: {type: string}
        history_since_ms: {$ref: "#/components/schemas/Count"}
    Tenant:
      description: Sizes and usage come with GET; settings come with all but the list
      type: object
      required: [name, id, state]
      properties:
        expires_at_ms: {type: integer, description: Of a clone that expires}
        parent: {type: string, description: The tenant whose own admin made this clone}
        clones: {type: array, items: {type: string}, description: Those whose parent it is}
        rebuild:
          type: object
          description: While it is being cloned, rewound or verified
          properties: {done_bytes: {type: integer}, total_bytes: {type: integer}}
        name: {type: string}
        id: {$ref: "#/components/schemas/Id"}
        state: {enum: [active, suspended, leaving, left, moved, expected, arrived]}
        warnings: {type: array, items: {type: string}, description: After an import}
        size_bytes: {type: integer}
        wal_bytes: {type: integer}
        max_request_bytes: {type: integer}
        running: {type: integer}
        queued: {type: integer}
        sessions: {type: integer}
        budgets: {type: object, additionalProperties: {type: integer}, description: "weight, cpu_percent, memory_bytes and disk_bytes"}
        usage: {type: object, additionalProperties: {type: integer}}
        settings: {$ref: "#/components/schemas/Settings"}
        origin: {type: string, description: The note given with its import}
        overrides: {$ref: "#/components/schemas/Settings"}
    Role: {enum: [read, data, write, monitor, provision, admin], default: write}
    Terms:
      description: An admin of all tenants gives either "tenant" or "all_tenants"
      type: object
      properties:
        name: {type: string}
        tenant: {type: string}
        all_tenants: {type: boolean}
        role: {$ref: "#/components/schemas/Role"}
        allow:
          description: Only these, each TABLE or TABLE.COLUMN; for the roles read, data and write
          type: array
          minItems: 1
          items: {type: string}
        deny: {description: Not these, type: array, items: {type: string}}
        expires_in_ms: {type: integer, minimum: 1}
        max_timeout_ms: {type: integer, minimum: 1}
        max_output_rows: {type: integer, minimum: 1}
        max_output_bytes: {type: integer, minimum: 1}
        max_running: {type: integer, minimum: 1}
    Credential:
      type: object
      required: [id, name, tenant, role]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        name: {type: [string, "null"]}
        tenant: {type: [string, "null"], description: Null for all tenants}
        role: {$ref: "#/components/schemas/Role"}
        allow: {type: [array, "null"], items: {type: string}}
        deny: {type: [array, "null"], items: {type: string}}
        created_at_ms: {type: integer}
        expires_at_ms: {$ref: "#/components/schemas/Count"}
        expired: {type: boolean}
        max_timeout_ms: {$ref: "#/components/schemas/Count"}
        max_output_rows: {$ref: "#/components/schemas/Count"}
        max_output_bytes: {$ref: "#/components/schemas/Count"}
        max_running: {$ref: "#/components/schemas/Count"}
        token: {type: string, description: Only when a token is created}
