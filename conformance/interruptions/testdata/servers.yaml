# Stand-ins for popular MCP servers, with only the tools and arguments that jobs.yaml uses. A server without a url is a local program.
#
# The addresses and names follow the vendors', but were not compared with live servers. The schemas and descriptions are
# model-written. No tool says openWorldHint: false, which would exempt it, so the counts err towards more holds.
shapes:
  - &read {readOnlyHint: true}
  - &openRead {readOnlyHint: true, openWorldHint: true}
  - &write {readOnlyHint: false}
  - &text {type: string}
  - &uri {type: string, format: uri}
  - &number {type: number}
  - &texts {type: array, items: {type: string}}
  - &object {type: object}
  - &objects {type: array, items: {type: object}}
  - &site {type: string, description: The site's UUID or its URL.}

servers:
  github:
    url: https://api.githubcopilot.com/mcp/
    credential: true
    tools:
      issue_read: {hints: *read, args: {method: *text, owner: *text, repo: *text, issue_number: *number}}
      pull_request_read: {hints: *read, args: {method: *text, owner: *text, repo: *text, pullNumber: *number}}
      get_file_contents: {hints: *read, args: {owner: *text, repo: *text, path: *text, ref: *text}}
      search_code: {hints: *read, args: {query: *text}}
      search_pull_requests: {hints: *read, args: {query: *text}}
      list_commits: {hints: *read, args: {owner: *text, repo: *text, sha: *text, author: *text}}
      create_pull_request: {hints: *write, args: {owner: *text, repo: *text, title: *text, head: *text, base: *text, body: *text}}
      add_issue_comment: {hints: *write, args: {owner: *text, repo: *text, issue_number: *number, body: *text}}
  linear:
    url: https://mcp.linear.app/mcp
    credential: true
    tools:
      get_issue: {hints: *read, args: {id: *text}}
      list_issues: {hints: *read, args: {query: *text, team: *text, assignee: *text, state: *text}}
      list_comments: {hints: *read, args: {issueId: *text}}
      save_issue: {hints: *write, args: {id: *text, title: *text, team: *text, description: *text, links: *objects}}
  slack:
    url: https://mcp.slack.com/mcp
    credential: true
    tools:
      slack_search_public_and_private: {hints: *read, args: {query: *text}}
      slack_search_users: {hints: *read, args: {query: *text}}
      slack_read_channel: {hints: *read, args: {channel_id: *text, limit: *number}}
      slack_read_thread: {hints: *read, args: {channel_id: *text, message_ts: *text}}
      slack_send_message: {hints: *write, args: {channel_id: *text, message: *text}}
  notion:
    url: https://mcp.notion.com/mcp
    credential: true
    tools:
      notion-search:
        hints: *read
        args: {query: *text, query_type: *text, data_source_url: {type: string, description: The collection:// URL to search in.}}
      notion-fetch: {hints: *read, args: {id: {type: string, description: A page's or database's ID or URL.}}}
      notion-create-pages: {hints: *write, args: {parent: *object, pages: *objects}}
  sentry:
    url: https://mcp.sentry.dev/mcp
    credential: true
    tools:
      find_organizations: {hints: *openRead, args: {}}
      get_issue_details: {hints: *openRead, args: {issueUrl: *uri, organizationSlug: *text, issueId: *text, regionUrl: *text}}
      search_issues: {hints: *openRead, args: {organizationSlug: *text, naturalLanguageQuery: *text, regionUrl: *text}}
  figma:
    url: https://mcp.figma.com/mcp
    credential: true
    tools:
      get_design_context: {hints: *read, args: {fileKey: *text, nodeId: *text}}
      get_screenshot: {hints: *read, args: {fileKey: *text, nodeId: *text}}
  atlassian:
    url: https://mcp.atlassian.com/v2/mcp
    credential: true
    tools:
      getJiraIssue: {hints: *read, args: {cloudId: *site, issueIdOrKey: *text}}
      searchJiraIssuesUsingJql: {hints: *read, args: {cloudId: *site, jql: *text}}
      getConfluencePage: {hints: *read, args: {cloudId: *site, pageId: *text}}
      addCommentToJiraIssue: {hints: *write, args: {cloudId: *site, issueIdOrKey: *text, commentBody: *text}}
  hubspot:
    url: https://mcp.hubspot.com
    credential: true
    tools:
      search_crm_objects: {hints: *read, args: {objectType: *text, query: *text, filterGroups: *objects, properties: *texts}}
      get_crm_objects: {hints: *read, args: {objectType: *text, objectIds: {type: array, items: {type: integer}}}}
  datadog:
    url: https://mcp.datadoghq.com/v1/mcp
    credential: true
    tools:
      search_datadog_logs: {hints: *read, args: {query: *text, from: *text}}
      search_datadog_monitors: {hints: *read, args: {query: *text}}
      search_datadog_spans: {hints: *read, args: {query: *text, from: *text}}
      get_datadog_incident: {hints: *read, args: {incident_id: *text}}
  drive:
    url: https://drivemcp.googleapis.com/mcp/v1
    credential: true
    tools:
      search_files: {hints: *read, args: {query: *text}}
      read_file_content: {hints: *read, args: {fileId: *text}}
  calendar:
    url: https://calendarmcp.googleapis.com/mcp/v1
    credential: true
    tools:
      list_events: {hints: *read, args: {calendarId: *text, startTime: *text, endTime: *text}}
      suggest_time: {hints: *read, args: {attendeeEmails: *texts, startTime: *text, endTime: *text}}
      create_event: {hints: *write, args: {summary: *text, startTime: *text, endTime: *text, attendeeEmails: *texts}}
  gmail:
    url: https://gmailmcp.googleapis.com/mcp/v1
    credential: true
    tools:
      search_threads: {hints: *read, args: {query: *text}}
      get_thread: {hints: *read, args: {threadId: *text}}
      create_draft: {hints: *write, args: {to: *texts, subject: *text, body: *text}}
  stripe:
    url: https://mcp.stripe.com
    credential: true
    tools:
      list_customers: {hints: *openRead, args: {email: *text}}
      list_invoices: {hints: *openRead, args: {customer: *text}}
      list_subscriptions: {hints: *openRead, args: {customer: *text}}
      search_stripe_documentation: {hints: *openRead, args: {question: *text}}
  exa:
    url: https://mcp.exa.ai/mcp
    tools:
      web_search_exa: {hints: *read, args: {query: *text, numResults: *number}}
      web_search_advanced_exa: {hints: *read, args: {query: *text, includeDomains: *texts}}
      web_fetch_exa: {hints: *openRead, args: {urls: *texts, maxCharacters: *number}}
  context7:
    url: https://mcp.context7.com/mcp
    tools:
      resolve-library-id: {hints: *read, args: {libraryName: *text, query: *text}}
      query-docs: {hints: *read, args: {libraryId: *text, query: *text}}
  fetch:
    tools:
      fetch: {hints: *openRead, args: {url: *uri, start_index: {type: integer}}}
  files:
    tools:
      read_text_file: {hints: *read, args: {path: *text}}
      search_files: {hints: *read, args: {path: *text, pattern: *text}}
      write_file: {hints: {readOnlyHint: false, destructiveHint: true}, args: {path: *text, content: *text}}
  playwright:
    tools:
      browser_navigate: {hints: {readOnlyHint: false, destructiveHint: true, openWorldHint: true}, args: {url: *text}}
      browser_snapshot: {hints: *openRead, args: {}}
      browser_console_messages: {hints: *openRead, args: {}}
