import accounts.models.user
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0001_initial'),
        ('agent', '0001_initial'),
        ('auth', '0012_alter_user_first_name_max_length'),
    ]

    operations = [
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('key', models.CharField(max_length=64, primary_key=True, serialize=False)),
                ('count', models.PositiveIntegerField(default=0)),
                ('resets_at', models.DateTimeField(db_index=True)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.AlterModelOptions(
            name='user',
            options={'ordering': ['username'], 'permissions': [('enter_admin', 'Can enter the admin')], 'verbose_name': 'person', 'verbose_name_plural': 'people'},
        ),
        migrations.AlterField(
            model_name='user',
            name='attributes',
            field=models.JSONField(blank=True, default=dict, help_text='Values that row filters refer to, such as {"region": "EU"}.', validators=[accounts.models.user.validate_attributes], verbose_name='attributes'),
        ),
        migrations.CreateModel(
            name='ApiToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('key', models.CharField(editable=False, max_length=12, unique=True)),
                ('digest', models.CharField(editable=False, max_length=64)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='made')),
                ('expires_at', models.DateTimeField(verbose_name='expires')),
                ('last_used_at', models.DateTimeField(null=True, verbose_name='last used')),
                ('revoked_at', models.DateTimeField(null=True, verbose_name='revoked')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='api_tokens', to=settings.AUTH_USER_MODEL, verbose_name='person')),
            ],
            options={
                'verbose_name': 'API token',
                'verbose_name_plural': 'API tokens',
                'ordering': ['-created_at'],
                'default_permissions': ('view', 'change'),
            },
        ),
        migrations.CreateModel(
            name='AuditScope',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('policy_json', models.TextField()),
                ('collections', models.JSONField(help_text='Those that were read. Null if unknown.', null=True)),
                ('source', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agent.source')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='AuditEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name='time')),
                ('kind', models.CharField(choices=[('question', 'Question'), ('query', 'Query'), ('failure', 'Failed query'), ('denial', 'Denial'), ('export', 'Export'), ('sign_in', 'Sign-in'), ('change', 'Change of access')], max_length=10, verbose_name='kind')),
                ('actor', models.CharField(db_index=True, max_length=150, verbose_name='who')),
                ('source', models.CharField(blank=True, max_length=64, verbose_name='source')),
                ('summary', models.CharField(max_length=300, verbose_name='what')),
                ('row_count', models.PositiveBigIntegerField(null=True, verbose_name='rows')),
                ('turn_id', models.CharField(blank=True, db_index=True, max_length=36, verbose_name='turn')),
                ('address', models.CharField(blank=True, max_length=45, verbose_name='IP address')),
                ('detail', models.TextField(blank=True, help_text='Everything that may hold a stored value.')),
                ('scope', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='events', to='accounts.auditscope')),
            ],
            options={
                'verbose_name': 'audit event',
                'verbose_name_plural': 'audit events',
                'ordering': ['-id'],
                'default_permissions': ('view',),
            },
        ),
        migrations.CreateModel(
            name='Budget',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('daily_tokens', models.PositiveBigIntegerField(verbose_name='daily token budget')),
                ('group', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='budget', to='auth.group')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='BuiltInGroup',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=150, unique=True)),
                ('given', models.JSONField(default=list)),
                ('group', models.OneToOneField(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='built_in', to='auth.group')),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='SignInLink',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('expires_at', models.DateTimeField()),
                ('made_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='sign_in_links', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='Grant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('collection', models.CharField(help_text='A name, or a glob such as order* or *.', max_length=255, verbose_name='collection')),
                ('rows', models.TextField(blank=True, help_text='A MongoDB filter in JSON or YAML, such as {region: {$user: region}}, where $user names one of the person’s attributes. Leave it empty to grant every row.', verbose_name='row filter')),
                ('hide', models.TextField(blank=True, help_text='One path a line, such as customer.email.', verbose_name='hidden fields')),
                ('enabled', models.BooleanField(default=True, help_text='A disabled grant is ignored, as if deleted.', verbose_name='enabled')),
                ('group', models.ForeignKey(blank=True, help_text='Choose either a group or a person.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='auth.group', verbose_name='group')),
                ('source', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='agent.source', verbose_name='source')),
                ('user', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='grants', to=settings.AUTH_USER_MODEL, verbose_name='person')),
            ],
            options={
                'verbose_name': 'grant',
                'verbose_name_plural': 'grants',
                'ordering': ['pk'],
                'constraints': [models.CheckConstraint(condition=models.Q(models.Q(('group__isnull', True), ('user__isnull', False)), models.Q(('group__isnull', False), ('user__isnull', True)), _connector='OR'), name='grant_has_one_holder', violation_error_message='Choose either a group or a person, not both.')],
            },
        ),
        migrations.CreateModel(
            name='TokensSpent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('day', models.DateField()),
                ('tokens', models.PositiveBigIntegerField(default=0)),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens_spent', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('day', 'user'), name='one_total_a_day')],
            },
        ),
    ]
