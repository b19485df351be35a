# shellcheck shell=bash
# MySQL and MariaDB. All but the install functions run in the server's folder.

MYSQL_PREFIX=$CACHE/mysql

mysql_install() {
  [[ -x $MYSQL_PREFIX/bin/mysqld && -x $MYSQL_PREFIX/bin/mysql ]] && return
  # What an interrupted install has left would be refused.
  rm -rf "$MYSQL_PREFIX"
  install_from_conda_forge "$MYSQL_PREFIX" mysql-server=8.4 mysql-client=8.4
}

mariadb_install() { need mariadbd:mariadb-server mariadb:mariadb-client; }

# run_sql CLIENT STATEMENTS [OPTION...]
run_sql() {
  MYSQL_PWD=$(<password) "$1" --no-defaults --batch --skip-column-names --host=127.0.0.1 --port="$(<port)" \
    --user=skillstack "${@:3}" <<<"$2"
}

mysql_sql() { run_sql "$MYSQL_PREFIX/bin/mysql" "$@"; }
mariadb_sql() { run_sql mariadb "$@"; }

# launch_mysqld PROGRAM [OPTION...]
launch_mysqld() {
  cat >init.sql <<SQL
CREATE DATABASE IF NOT EXISTS skillstack;
CREATE USER IF NOT EXISTS skillstack IDENTIFIED BY '$(<password)';
GRANT ALL ON *.* TO skillstack WITH GRANT OPTION;
SQL
  # Without name resolution, root@localhost means the socket, which only the folder's owner can reach.
  launch "$1" --no-defaults --user="$(id -un)" --datadir="$PWD/data" --init-file="$PWD/init.sql" \
    --bind-address=127.0.0.1 --port="$(<port)" --socket=socket --skip-name-resolve --max-connections=500 \
    --ssl-cert="$PWD/server.pem" --ssl-key="$PWD/server.key" "${@:2}"
}

mysql_start() {
  if [[ ! -d data ]]; then
    "$MYSQL_PREFIX/bin/mysqld" --no-defaults --user="$(id -un)" --datadir="$PWD/data" --initialize-insecure \
      >>log 2>&1 || return 1
  fi
  # After a kill, the process that this file names may linger as a zombie.
  rm -f data/socket.lock
  launch_mysqld "$MYSQL_PREFIX/bin/mysqld" --mysqlx=OFF
  wait_for_answer mysql_sql 'SELECT 1'
}

mariadb_start() {
  if [[ ! -d data ]]; then
    mariadb-install-db --no-defaults --datadir="$PWD/data" --skip-test-db --skip-name-resolve \
      >>log 2>&1 || return 1
  fi
  launch_mysqld mariadbd
  wait_for_answer mariadb_sql 'SELECT 1'
}

mysql_stop() { kill_server; }
mariadb_stop() { kill_server; }

# set_sql_password SQL_FUNCTION PASSWORD
set_sql_password() {
  local kills
  kills=$("$1" "ALTER USER skillstack IDENTIFIED BY '$2';
    SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist
    WHERE user = 'skillstack' AND id <> CONNECTION_ID()")
  echo "$2" >password
  # A session may have ended by itself in the meantime.
  "$1" "$kills" --force 2>/dev/null || true
}

mysql_set_password() { set_sql_password mysql_sql "$1"; }
mariadb_set_password() { set_sql_password mariadb_sql "$1"; }

mysql_url() { echo "mysql://skillstack:$(<password)@127.0.0.1:$(<port)/skillstack"; }
mariadb_url() { mysql_url; }
