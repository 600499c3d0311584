# Copy this job into .gitlab-ci.yml, and verify.sh into ci/. Its image needs nests, git and your checks.
# Masked variables: NESTS_PUSH_TOKEN, with the scope write_repository; NESTS_KEY, if the Nest is encrypted.
nests:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    NESTS_CHECKS: ""
  script:
    - git remote set-url --push origin "https://nests:$NESTS_PUSH_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git"
    - echo /nests-summary.md >> .git/info/exclude
    - ci/verify.sh nests-summary.md
  artifacts:
    when: always
    expose_as: Nests
    paths: [nests-summary.md]
