"""What the third release adds: trails, runs that are held for the operator, and decisions that have lapsed."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "clerical_samples",
        sa.Column("project", sa.String(64), sa.ForeignKey("projects.fingerprint"), primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.add_column("submissions", sa.Column("trail_key_id", sa.LargeBinary))
    op.add_column("projects", sa.Column("probability", sa.Double))
    op.add_column("submissions", sa.Column("turns", sa.JSON))
    op.add_column("runs", sa.Column("held_because", sa.Text))
    op.add_column("projects", sa.Column("lapsed_decisions", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("projects", sa.Column("first_served_run", sa.Integer, nullable=False, server_default="0"))
    op.add_column("standings", sa.Column("unconfirmed", sa.Boolean, nullable=False, server_default=sa.false()))
