openapi: 3.1.0
info:
  title: parhive Admin Center
  version: '1'
  description: >-
    Later releases may add operations and fields. An operation marked (admin) needs that role on a job manager, and
    one marked (owner) the token of the user who runs the server. A job's tasks, log and controls are for its owner
    and for admins.
  license: {name: GPL-3.0-or-later, identifier: GPL-3.0-or-later}
security: [token: []]
paths:
  /api/v1/session:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: Who asks, and of which cluster
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Session'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/cluster:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: Totals, problems and history
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Cluster'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/cluster/pause:
    parameters: [$ref: '#/components/parameters/cluster']
    post:
      summary: Start no more tasks (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/cluster/resume:
    parameters: [$ref: '#/components/parameters/cluster']
    post:
      summary: Start tasks again (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/cluster/invitations:
    parameters: [$ref: '#/components/parameters/cluster']
    post:
      summary: Make a ticket, and the command that adds a node with it (admin)
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Invitation'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: List the nodes
      parameters: [$ref: '#/components/parameters/search', $ref: '#/components/parameters/offset', $ref: '#/components/parameters/limit']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Nodes'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes/{node}:
    parameters: [$ref: '#/components/parameters/node', $ref: '#/components/parameters/cluster']
    get:
      summary: One node
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Node'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Stop a node, whose tasks run again elsewhere, or forget a lost one (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes/{node}/drain:
    parameters: [$ref: '#/components/parameters/node', $ref: '#/components/parameters/cluster']
    post:
      summary: Give a node no new task (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes/{node}/resume:
    parameters: [$ref: '#/components/parameters/node', $ref: '#/components/parameters/cluster']
    post:
      summary: Give a drained node tasks again (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes/{node}/workers:
    parameters: [$ref: '#/components/parameters/node', $ref: '#/components/parameters/cluster']
    put:
      summary: Start or stop workers; those that go first finish their tasks (admin)
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Size'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/nodes/{node}/workers/{worker}:
    parameters: [$ref: '#/components/parameters/node', $ref: '#/components/parameters/worker', $ref: '#/components/parameters/cluster']
    delete:
      summary: Stop a worker now; its task runs again elsewhere (admin)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/workers:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: List what the workers do
      parameters: [$ref: '#/components/parameters/node-filter', $ref: '#/components/parameters/job-filter', $ref: '#/components/parameters/offset', $ref: '#/components/parameters/limit']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Workers'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: List running jobs, then the queue in order, then the rest
      parameters: [$ref: '#/components/parameters/state-of-job', $ref: '#/components/parameters/owner', $ref: '#/components/parameters/search', $ref: '#/components/parameters/offset', $ref: '#/components/parameters/limit']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Jobs'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    get:
      summary: One job
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/JobDetail'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Cancel a job, and remove all that is stored of it
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/cancel:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    post:
      summary: Stop a job; finished tasks keep their results
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/promote:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    post:
      summary: Move a queued job one place forward
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/demote:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    post:
      summary: Move a queued job one place back
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/retry:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    post:
      summary: Run the failed tasks again
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Retry'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/log:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    get:
      summary: The last 200 lines of a job's log
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Notes'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/timeline:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    get:
      summary: Attempts by worker and time, in at most 32 lanes
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Timeline'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/tasks:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/cluster']
    get:
      summary: List a job's tasks
      parameters: [$ref: '#/components/parameters/state-of-task', $ref: '#/components/parameters/offset', $ref: '#/components/parameters/limit']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Tasks'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/tasks/{task}:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/task', $ref: '#/components/parameters/cluster']
    get:
      summary: One task, with its attempts and its stack
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/TaskDetail'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/tasks/{task}/output:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/task', $ref: '#/components/parameters/cluster']
    get:
      summary: Up to about 4 MB of what a task has printed
      parameters: [$ref: '#/components/parameters/cursor']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Output'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/jobs/{job}/tasks/{task}/cancel:
    parameters: [$ref: '#/components/parameters/job', $ref: '#/components/parameters/task', $ref: '#/components/parameters/cluster']
    post:
      summary: Stop a task
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/pools:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: List the open pools
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Pools'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/pools/{pool}:
    parameters: [$ref: '#/components/parameters/pool', $ref: '#/components/parameters/cluster']
    get:
      summary: One pool, with its workers
      parameters: [$ref: '#/components/parameters/offset', $ref: '#/components/parameters/limit']
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PoolDetail'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/tests:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: The latest run of the doctor's stages (owner)
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Tests'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Start a run, unless one is under way (owner)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/profiles:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: List the profiles (owner)
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Profiles'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Create or import a profile (owner)
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewProfile'}}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Profile'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/profiles/{profile}:
    parameters: [$ref: '#/components/parameters/profile', $ref: '#/components/parameters/cluster']
    get:
      summary: One profile, as it was written (owner)
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/ProfileDetail'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    put:
      summary: Check a new text, and store it (owner)
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/ProfileText'}}}}
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Remove a profile; its jobs stay (owner)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/profiles/{profile}/default:
    parameters: [$ref: '#/components/parameters/profile', $ref: '#/components/parameters/cluster']
    post:
      summary: Make it the default (owner)
      responses:
        '204': {description: Done}
        default: {$ref: '#/components/responses/Refusal'}
  /api/v1/profiles/{profile}/export:
    parameters: [$ref: '#/components/parameters/profile', $ref: '#/components/parameters/cluster']
    get:
      summary: Its text without secrets (owner)
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Export'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /metrics:
    parameters: [$ref: '#/components/parameters/cluster']
    get:
      summary: Figures for Prometheus
      responses:
        '200': {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /healthz:
    get:
      summary: Whether the cluster answers, and can store jobs
      security: []
      responses:
        '200': {description: It does, content: {text/plain: {schema: {type: string}}}}
        '503': {description: It does not, content: {text/plain: {schema: {type: string}}}}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The token in the address from `parhive admin --print-url`, or a ticket of the job manager.
  responses:
    Refusal:
      description: >-
        400 for a mistake in the request, 401 with no valid token, 403 if that is not enough, 404 for what does not
        exist, 409 for what cannot be done in this state or on this cluster, and 503 while the cluster does not answer.
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  parameters:
    node: {name: node, in: path, required: true, schema: {type: string}}
    worker: {name: worker, in: path, required: true, schema: {type: string}}
    job: {name: job, in: path, required: true, schema: {type: integer}}
    task: {name: task, in: path, required: true, schema: {type: integer}}
    pool: {name: pool, in: path, required: true, schema: {type: integer}}
    profile: {name: profile, in: path, required: true, schema: {type: string}}
    cluster: {name: cluster, in: query, schema: {type: string}, description: "A profile other than the server's own"}
    search: {name: search, in: query, schema: {type: string}, description: "Words that must all occur, in any letter case"}
    offset: {name: offset, in: query, schema: {type: integer}}
    limit: {name: limit, in: query, schema: {type: integer}, description: "At most 1000; by default 50"}
    owner: {name: owner, in: query, schema: {type: string}}
    node-filter: {name: node, in: query, schema: {type: string}}
    job-filter: {name: job, in: query, schema: {type: integer}}
    cursor: {name: cursor, in: query, schema: {type: string}, description: "From the last answer"}
    state-of-job: {name: state, in: query, schema: {type: string, enum: [active, running, queued, pending, finished, failed]}, description: "A job with a failed task counts as failed"}
    state-of-task: {name: state, in: query, schema: {type: string, enum: [pending, running, succeeded, failed]}}
  schemas:
    Error:
      type: object
      required: [identifier, message]
      properties:
        identifier: {type: string}
        message: {type: string, description: "The cause, and what to do"}
    Account:
      type: object
      required: [user, role]
      properties:
        user: {type: string}
        role: {type: string, enum: [admin, user, node]}
    Session:
      type: object
      required: [version, cluster, clusters, type, account, is_owner]
      properties:
        version: {type: string}
        cluster: {type: string, description: "The profile"}
        clusters: {type: array, items: {type: string}, description: "The profiles that this token may name"}
        type: {type: string}
        account: {oneOf: [{$ref: '#/components/schemas/Account'}, {type: 'null'}], description: "Null while the cluster does not answer"}
        is_owner: {type: boolean, description: "False for a ticket"}
    Problem:
      type: object
      required: [kind, is_grave, message, node, job, task, pool]
      properties:
        kind: {type: string}
        is_grave: {type: boolean}
        message: {type: string}
        node: {type: [string, 'null']}
        job: {type: [integer, 'null']}
        task: {type: [integer, 'null']}
        pool: {type: [integer, 'null']}
    Pulse:
      type: object
      required: [time, tasks_per_second, waiting_tasks, busy_workers]
      properties:
        time: {type: string, format: date-time}
        tasks_per_second: {type: number}
        waiting_tasks: {type: integer}
        busy_workers: {type: integer}
    Cluster:
      type: object
      required: [name, host, state, started, nodes, workers, busy_workers, running_jobs, queued_jobs, waiting_tasks, problem_count, problems, history]
      properties:
        name: {type: string}
        host: {type: string}
        state: {type: string, enum: [running, paused, draining]}
        started: {type: [string, 'null'], format: date-time}
        nodes: {type: integer}
        workers: {type: integer}
        busy_workers: {type: integer}
        running_jobs: {type: integer}
        queued_jobs: {type: integer}
        waiting_tasks: {type: integer}
        problem_count: {type: integer}
        problems: {type: array, items: {$ref: '#/components/schemas/Problem'}, description: "The 50 gravest"}
        history: {type: array, items: {$ref: '#/components/schemas/Pulse'}, description: "Up to an hour"}
    Invitation:
      type: object
      required: [command, is_for_this_machine_only]
      properties:
        command: {type: string, description: "It holds a ticket, which is a password"}
        is_for_this_machine_only: {type: boolean}
    Node:
      type: object
      required: [name, host, address, state, size, workers, busy, cores, memory, booked_memory, used_memory, free_memory, cpu_percent, load, tags, octave, word_size, byte_order, packages, left_out]
      properties:
        name: {type: string}
        host: {type: string}
        address: {type: string}
        state: {type: string, enum: [ready, draining, short of memory, suspect]}
        size: {type: integer, description: "The workers that take new tasks"}
        workers: {type: integer}
        busy: {type: integer}
        cores: {type: integer, description: "0 if unknown"}
        memory: {type: integer, description: "In bytes, as all memory is"}
        booked_memory: {type: integer}
        used_memory: {type: integer}
        free_memory: {type: [integer, 'null'], description: "Of the whole machine"}
        cpu_percent: {type: integer, description: "Of one core"}
        load: {type: [number, 'null'], description: "Of the whole machine"}
        tags: {type: array, items: {type: string}}
        octave: {type: string}
        word_size: {type: integer}
        byte_order: {type: string}
        packages: {type: object, additionalProperties: {type: string}}
        left_out: {type: array, items: {type: string}}
    Frame:
      type: object
      required: [name, file, line]
      properties:
        name: {type: string}
        file: {type: string}
        line: {type: integer}
    Worker:
      type: object
      required: [node, worker, process, job, task, state, work, command, seconds, cpu_percent, memory, trend, stack]
      properties:
        node: {type: string}
        worker: {type: string}
        process: {type: [integer, 'null']}
        job: {type: [integer, 'null']}
        task: {type: [integer, 'null']}
        state: {type: string}
        work: {type: string, description: "Empty for another user's"}
        command: {type: string}
        seconds: {type: number}
        cpu_percent: {type: integer}
        memory: {type: integer}
        trend: {type: string, enum: [rising, falling, steady]}
        stack: {type: array, items: {$ref: '#/components/schemas/Frame'}, description: "Innermost first"}
    Counts:
      type: object
      required: [total, pending, running, succeeded, failed]
      properties:
        total: {type: integer}
        pending: {type: integer}
        running: {type: integer}
        succeeded: {type: integer}
        failed: {type: integer}
    Job:
      type: object
      required: [id, name, tag, owner, type, state, priority, place, tasks, created, submitted, started, finished, error, reason, cause, left_out]
      properties:
        id: {type: integer}
        name: {type: string}
        tag: {type: string}
        owner: {type: string}
        type: {type: string, enum: [independent, pool, spmd]}
        state: {type: string, enum: [pending, queued, running, finished, failed]}
        priority: {type: integer}
        place: {type: [integer, 'null'], description: "In the queue, from 1"}
        tasks: {$ref: '#/components/schemas/Counts'}
        created: {type: [string, 'null'], format: date-time}
        submitted: {type: [string, 'null'], format: date-time}
        started: {type: [string, 'null'], format: date-time}
        finished: {type: [string, 'null'], format: date-time}
        error: {oneOf: [{$ref: '#/components/schemas/Error'}, {type: 'null'}]}
        reason: {type: [string, 'null'], description: "Why its next task waits"}
        cause: {type: [string, 'null'], description: "That reason in a word"}
        left_out: {type: array, items: {type: string}}
    Footprint:
      type: object
      required: [time, total, largest]
      properties:
        time: {type: string, format: date-time}
        total: {type: integer}
        largest: {type: integer, description: "Of one worker"}
    JobDetail:
      allOf:
        - $ref: '#/components/schemas/Job'
        - type: object
          required: [memory]
          properties:
            memory: {type: array, items: {$ref: '#/components/schemas/Footprint'}}
    Retry:
      type: object
      required: [job]
      properties:
        job: {type: integer, description: "Where the tasks run: this job on a job manager, and elsewhere a new one"}
    Note:
      type: object
      required: [time, text]
      properties:
        time: {type: [string, 'null'], format: date-time}
        text: {type: string}
    Bar:
      type: object
      required: [from, to, state, load, task]
      properties:
        from: {type: number, description: "As a share of the whole time"}
        to: {type: number}
        state: {type: string, enum: [running, succeeded, failed]}
        load: {type: number, description: "The share of the lane's workers that were busy"}
        task: {type: [integer, 'null'], description: "Null if it stands for many"}
    Lane:
      type: object
      required: [name, workers, bars]
      properties:
        name: {type: string, description: "A worker, a node or a run of nodes"}
        workers: {type: integer}
        bars: {type: array, items: {$ref: '#/components/schemas/Bar'}}
    Timeline:
      type: object
      required: [from, to, lanes]
      properties:
        from: {type: [string, 'null'], format: date-time}
        to: {type: [string, 'null'], format: date-time}
        lanes: {type: array, items: {$ref: '#/components/schemas/Lane'}}
    Task:
      type: object
      required: [job, id, name, runs, state, attempts, failures, node, worker, created, started, finished, error]
      properties:
        job: {type: integer}
        id: {type: integer}
        name: {type: string}
        runs: {type: string}
        state: {type: string, enum: [pending, running, finished]}
        attempts: {type: integer}
        failures: {type: integer}
        node: {type: [string, 'null']}
        worker: {type: [string, 'null']}
        created: {type: [string, 'null'], format: date-time}
        started: {type: [string, 'null'], format: date-time}
        finished: {type: [string, 'null'], format: date-time}
        error: {oneOf: [{$ref: '#/components/schemas/Error'}, {type: 'null'}]}
    Attempt:
      type: object
      required: [task, attempt, node, worker, started, finished, outcome, message]
      properties:
        task: {type: integer}
        attempt: {type: [integer, 'null']}
        node: {type: [string, 'null']}
        worker: {type: [string, 'null']}
        started: {type: [string, 'null'], format: date-time}
        finished: {type: [string, 'null'], format: date-time}
        outcome: {type: string, enum: [running, succeeded, failed, cancelled, lost, returned]}
        message: {type: [string, 'null']}
    TaskDetail:
      allOf:
        - $ref: '#/components/schemas/Task'
        - type: object
          required: [history, now, error_stack]
          properties:
            history: {type: array, items: {$ref: '#/components/schemas/Attempt'}}
            now: {oneOf: [{$ref: '#/components/schemas/Worker'}, {type: 'null'}]}
            error_stack: {type: array, items: {$ref: '#/components/schemas/Frame'}}
    Piece:
      type: object
      required: [attempt, text]
      properties:
        attempt: {type: integer}
        text: {type: string}
    Output:
      type: object
      required: [cursor, pieces]
      properties:
        cursor: {type: string, description: "For the next request"}
        pieces: {type: array, items: {$ref: '#/components/schemas/Piece'}, description: "Empty if there is nothing new"}
    Loop:
      type: object
      required: [name, iterations, finished, seconds, stall]
      properties:
        name: {type: string}
        iterations: {type: integer}
        finished: {type: integer}
        seconds: {type: number}
        stall: {type: [string, 'null']}
    Pool:
      type: object
      required: [id, name, job, owner, size, busy, idle_seconds, loop]
      properties:
        id: {type: integer}
        name: {type: string}
        job: {type: [integer, 'null']}
        owner: {type: string}
        size: {type: integer}
        busy: {type: integer}
        idle_seconds: {type: [number, 'null']}
        loop: {oneOf: [{$ref: '#/components/schemas/Loop'}, {type: 'null'}]}
    PoolDetail:
      allOf:
        - $ref: '#/components/schemas/Pool'
        - type: object
          required: [workers]
          properties:
            workers: {$ref: '#/components/schemas/Workers'}
    Link:
      type: object
      required: [from, to, reached]
      properties:
        from: {type: string}
        to: {type: string}
        reached: {type: boolean}
    Stage:
      type: object
      required: [stage, passed, summary, failures, notes, links]
      properties:
        stage: {type: string}
        passed: {type: boolean}
        summary: {type: string}
        failures: {type: array, items: {type: string}, description: "Each says what to do"}
        notes: {type: array, items: {type: string}}
        links: {type: array, items: {$ref: '#/components/schemas/Link'}}
    Tests:
      type: object
      required: [state, started, stages, error]
      properties:
        state: {type: string, enum: [not run, running, passed, failed]}
        started: {type: [string, 'null'], format: date-time}
        stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
        error: {type: [string, 'null'], description: "A failure that no stage explains"}
    Profile:
      type: object
      required: [name, type, error, is_own, is_default, file]
      properties:
        name: {type: string}
        type: {type: [string, 'null']}
        error: {type: [string, 'null'], description: "Why it cannot be read"}
        is_own: {type: boolean}
        is_default: {type: boolean}
        file: {type: [string, 'null']}
    ProfileDetail:
      allOf:
        - $ref: '#/components/schemas/Profile'
        - type: object
          required: [text]
          properties:
            text: {type: string, description: "TOML"}
    ProfileType:
      type: object
      required: [name, keys]
      properties:
        name: {type: string}
        keys: {type: array, items: {type: string}}
    Profiles:
      type: object
      required: [total, items, types]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Profile'}}
        types: {type: array, items: {$ref: '#/components/schemas/ProfileType'}}
    Export:
      type: object
      required: [text, warnings]
      properties:
        text: {type: string}
        warnings: {type: array, items: {type: string}}
    Size:
      type: object
      required: [count]
      properties:
        count: {type: integer}
    NewProfile:
      type: object
      required: [name, text]
      properties:
        name: {type: string}
        text: {type: string}
    ProfileText:
      type: object
      required: [text]
      properties:
        text: {type: string}
    Nodes:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Node'}}
    Workers:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Worker'}}
    Jobs:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Job'}}
    Notes:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Note'}}
    Tasks:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Task'}}
    Pools:
      type: object
      required: [total, items]
      properties:
        total: {type: integer}
        items: {type: array, items: {$ref: '#/components/schemas/Pool'}}
