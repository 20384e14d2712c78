-- +goose Up

-- Browsers that are signed in to the web UI. Nothing in a row can be used to sign in.
CREATE TABLE ui_sessions (
    -- The SHA-256 of the secret in the browser's cookie.
    digest       bytea PRIMARY KEY,
    -- The SHA-256 of the token that started the session.
    token_digest bytea NOT NULL,
    -- Only for a service account's token, which the cluster must review again: the token, encrypted with the cookie's secret.
    sealed_token bytea,
    expires_at   timestamptz NOT NULL,
    -- The identity of the database at sign-in, from selectIdentity. The session is valid only while that is unchanged.
    database_identity bigint NOT NULL
);
