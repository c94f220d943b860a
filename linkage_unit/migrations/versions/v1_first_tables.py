"""Projects, submissions and runs."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("fingerprint", sa.String(64), primary_key=True),
        sa.Column("name", sa.String(60), nullable=False, unique=True),
        sa.Column("manifest_text", sa.Text, nullable=False),
        sa.Column("deal", sa.LargeBinary),
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("project", sa.String(64), sa.ForeignKey("projects.fingerprint"), nullable=False),
        sa.Column("owner", sa.String(60), nullable=False),
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.Column("release", sa.String(64)),
        sa.Column("by_hand", sa.Boolean, nullable=False),
        sa.UniqueConstraint("project", "owner"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("project", sa.String(64), sa.ForeignKey("projects.fingerprint"), nullable=False, index=True),
        sa.Column("state", sa.String(20), nullable=False, index=True),
        sa.Column("stage", sa.String(40), nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("results", sa.String(64)),
        sa.Column("summary", sa.Text),
        sa.Column("failure", sa.Text),
    )
