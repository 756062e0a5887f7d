-- For psql, which takes the password from the variable BOT_PASSWORD.
\getenv password BOT_PASSWORD
CREATE ROLE review_bot LOGIN PASSWORD :'password';
